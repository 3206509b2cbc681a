"""Moves columns between Arrow and NumPy, and lines tables up by decision."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.storage.schemas.spec import DATE, INSTANT, TEXT

Values: TypeAlias = pa.Array | pa.ChunkedArray


def numbers(values: Values) -> np.ndarray:
    """Return a column as floats, with NaN for null."""
    return values.cast(pa.float64()).to_numpy(zero_copy_only=False)


def integers(values: Values, missing: int = -1) -> np.ndarray:
    """Return a column as whole numbers. Dates become day numbers, and instants become seconds."""
    if values.null_count == len(values):
        return np.full(len(values), missing, np.int64)
    if values.type == DATE:
        values = values.cast(pa.int32())
    elif values.type == INSTANT:
        values = pc.divide(values.cast(pa.int64()), 1_000_000)
    values = values.cast(pa.int64())
    return (values.fill_null(missing) if values.null_count else values).to_numpy(zero_copy_only=False)


def flags(values: Values) -> np.ndarray:
    """Return a column as booleans, with False for null."""
    return values.fill_null(False).to_numpy(zero_copy_only=False)


def dates(days: np.ndarray, present: np.ndarray | None = None) -> pa.Array:
    """Turn day numbers into a column of dates, which is null where not `present`."""
    return pa.array(days.astype(np.int32), DATE, mask=None if present is None else ~present)


def instants(seconds: np.ndarray, present: np.ndarray | None = None) -> pa.Array:
    """Turn seconds into a column of instants, which is null where not `present`."""
    return pa.array(seconds.astype(np.int64) * 1_000_000, INSTANT, mask=None if present is None else ~present)


def labels(codes: np.ndarray, names: Sequence[str | None]) -> pa.Array:
    """Return a column with the name that each code points to."""
    return pa.array(names, TEXT).take(codes)


def codes_in(values: Values, names: Sequence[str], missing: int = -1) -> np.ndarray:
    """Return each value's position in `names`, or `missing`."""
    return integers(pc.index_in(values, pa.array(names, TEXT)), missing)


def factorize(values: Values) -> tuple[np.ndarray, list[str]]:
    """Return a code for each value, and the distinct values that the codes point to. None may be null."""
    encoded = values if pa.types.is_dictionary(values.type) else pc.dictionary_encode(values)
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()


def with_column(rows: pa.Table, name: str, values: Values) -> pa.Table:
    """Return the table with one of its columns replaced."""
    return rows.set_column(rows.schema.get_field_index(name), name, values)


def is_among(rows: pa.Table, others: pa.Table) -> np.ndarray:
    """Flag the rows whose `decision_id` is one of the others'."""
    return flags(pc.is_in(rows["decision_id"], others["decision_id"].combine_chunks()))


def align(rows: pa.Table, decision_ids: Values) -> pa.Table:
    """Return one of `rows` for each id, in that order, with nulls for an id that they lack."""
    own = rows["decision_id"]
    if own.equals(pa.chunked_array([decision_ids]) if isinstance(decision_ids, pa.Array) else decision_ids):
        return rows
    return rows.take(pc.index_in(decision_ids, own.combine_chunks()))
