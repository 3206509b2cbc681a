"""Runs an input's query. Its errors show neither the database's URL nor its password."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import sqlalchemy

from reflection_assets.config.secrets import without_secrets
from reflection_assets.domain import limits
from reflection_assets.errors import InputError
from reflection_assets.tabular.sheet import as_text, column_of

_ROWS_AT_A_TIME = 20_000
_CONNECT_SECONDS = 15


def query_columns(sql: str, url_variable: str) -> tuple[list[str], list[pa.ChunkedArray]]:
    """Return the headers and the columns of a query's result. Its transaction is rolled back."""
    typed = os.environ.get(url_variable, "").strip()
    if not typed:
        raise InputError(f"{url_variable} is not set. It must hold the database's URL.")
    try:
        url = sqlalchemy.make_url(typed)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InputError(
            f"{url_variable} holds no SQLAlchemy URL, such as postgresql://user@host/db."
        ) from None
    if "@" in (url.host or ""):  # the rest of the password, which the driver's error would quote
        raise InputError(f"The password in {url_variable} holds an @. Write that as %40.")
    try:
        return _fetch(url, sql)
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"The database's driver is not installed: {error}.") from None
    except Exception as error:  # a driver can raise anything
        said = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
        secrets = [typed, url.password or "", *(str(value) for value in url.query.values() if len(value) > 7)]
        raise InputError(f"The query failed: {without_secrets(said, secrets)[:300].rstrip('.')}.") from None


def _fetch(url: sqlalchemy.URL, sql: str) -> tuple[list[str], list[pa.ChunkedArray]]:
    """Read the result some rows at a time, so that only its Arrow columns are ever whole in memory."""
    waits_for_ever = url.get_driver_name().startswith("psycopg") and "connect_timeout" not in url.query
    options = {"connect_timeout": _CONNECT_SECONDS} if waits_for_ever else {}
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, connect_args=options)
    # As plain text, so that a colon or a percent sign in the query is no parameter.
    with engine.connect().execution_options(no_parameters=True, stream_results=True) as connection:
        result = connection.exec_driver_sql(sql)
        headers = list(result.keys())
        chunks: list[list[pa.Array]] = [[] for _ in headers]
        for rows in result.partitions(_ROWS_AT_A_TIME):
            if len(chunks[0]) * _ROWS_AT_A_TIME >= limits.MAX_INPUT_ROWS:
                raise InputError(f"The query gives more than the limit of {limits.MAX_INPUT_ROWS:,} rows.")
            for own, cells in zip(chunks, zip(*rows, strict=True), strict=True):
                own.append(_as_array(cells))
    return headers, list(map(_joined, chunks))


def _as_array(cells: Sequence[Any]) -> pa.Array:
    """Convert cells to Arrow. Decimals become floats, and mixed or unusual types text, as in a file."""
    with suppress(pa.ArrowException, OverflowError):
        array = pa.array(cells)
        if pa.types.is_decimal(array.type):
            return array.cast(pa.string()).cast(pa.float64() if array.type.scale else pa.string())
        if (
            pa.types.is_primitive(array.type)
            or pa.types.is_string(array.type)
            or pa.types.is_null(array.type)
        ):
            return array
    return column_of(cells)


def _joined(chunks: list[pa.Array]) -> pa.ChunkedArray:
    """Join the chunks of a column, whose types may differ where the database is loosely typed."""
    if not chunks:
        return pa.chunked_array([], pa.string())
    with suppress(pa.ArrowException):
        tables = [pa.table({"cells": chunk}) for chunk in chunks]
        return pa.concat_tables(tables, promote_options="permissive")["cells"]
    return pa.chunked_array(list(map(as_text, chunks)))
