"""Opens CSV, JSON, Excel and Parquet files as a sheet."""
