"""The user's reference files: columns for each ticker, earnings dates, and corporate actions."""
