"""The fund's database, and the function through which the desks get prices from it."""

import os
from datetime import date

import pandas as pd
import sqlalchemy


def engine() -> sqlalchemy.Engine:
    return sqlalchemy.create_engine(os.environ["FUND_DB"], poolclass=sqlalchemy.NullPool)


def closes(tickers: list[str], start: date, end: date) -> pd.DataFrame:
    """Return a row for each ticker and day."""
    query = sqlalchemy.text("SELECT * FROM prices WHERE ticker IN :tickers AND date BETWEEN :start AND :end")
    query = query.bindparams(sqlalchemy.bindparam("tickers", tickers, expanding=True), start=start, end=end)
    return pd.read_sql(query, engine())
