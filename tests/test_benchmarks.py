"""The benchmark's baseline computes what we do. Nothing here is timed."""

from benchmarks import cases


def test_our_returns_equal_duckdbs_on_the_benchmarks_data(tmp_path):
    cases.generate(tmp_path, 2000, 5)
    cases.duckdb(tmp_path / "large.parquet", tmp_path / "prices.parquet", tmp_path / "out.parquet")
    cases.steps(tmp_path / "five_days", tmp_path / "large.parquet")
    agreement = cases.agreement(tmp_path / "five_days", tmp_path / "out.parquet")
    assert agreement["compared"] > 1900
    assert agreement["difference"] < 1e-12
