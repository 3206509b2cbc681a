"""Pairs stored fills or trades with the rows of a file that outdate them. It reads and writes nothing."""

from pathlib import PurePath

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.storage.arrays import integers

_QUARTER_HOUR = pd.Timedelta(minutes=15)
_DAY = pd.Timedelta(days=1)
_FIGURES = ["size", "price", "clock"]


def outdated_rows(
    stored: pa.Table, incoming: pa.Table, label: str, skipped_rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the places of the outdated rows, of the heir of each, and of outdated rows with no heir.

    An *heir* is the incoming row that takes a stored row's place. `label` names the file, and `skipped_rows`
    are the numbers of its rows that are no fill or trade.
    """
    if not len(stored) or not len(incoming):
        return np.zeros(0, int), np.zeros(0, int), np.zeros(0, int)
    old = _frame(stored).assign(old=range(len(stored)))
    new = _frame(incoming).assign(new=range(len(incoming)))
    namesakes = [file for file in old["file"].unique() if PurePath(file).name == PurePath(label).name]
    has_same_name = old["file"].isin(namesakes)
    old["is_same_file"] = (old["file"] == label) | (has_same_name & old["is_earlier_format"])
    # A fill that was held back is mended where fills arrive. A journal's trade has no such place.
    is_in_doubt = old["is_earlier_format"] | (old["is_held_back"] & ("side" not in stored.column_names))
    doubted = old[is_in_doubt]
    candidates = [_with_same_figures(doubted, new), _in_same_row(doubted, new), _with_mended_ticker(old, new)]
    pairs: dict[int, int] = {}
    taken = set()
    for old_place, new_place in pd.concat(one[["old", "new"]] for one in candidates).to_numpy().tolist():
        if old_place not in pairs and new_place not in taken:
            pairs[old_place] = new_place
            taken.add(new_place)
    gone = _taken_for_fills(doubted[~doubted["old"].isin(pairs)], new, skipped_rows)
    return np.array(list(pairs), int), np.array(list(pairs.values()), int), gone


def _frame(rows: pa.Table) -> pd.DataFrame:
    """Return the columns that are compared, under the same names for fills and for trades."""
    are_fills = "side" in rows.column_names
    columns = {
        **{name: rows[name] for name in ("ticker", "source", "date", "time", "size")},
        "account": pc.utf8_lower(rows["account"]),
        "price": rows["price" if are_fills else "entry"],
        "exit_price": rows["price" if are_fills else "exit_price"],
        "side": rows["side" if are_fills else "rating"],
        "id": pc.coalesce(rows["order_id"], rows["trade_id"]) if are_fills else rows["trade_id"],
        "symbol": pc.coalesce(rows["instrument"], rows["ticker"]),
        "file": rows["origin_file"],
        "row": rows["origin_row"],
        "is_earlier_format": rows["origin_format"].is_null(),
        "is_held_back": rows["held_back"].is_valid(),
    }
    frame = pa.table(columns).to_pandas(date_as_object=False)
    # What is left of a time in any time zone. A row with no time has its day instead, below 0.
    past_the_quarter = (frame["time"] - frame["time"].dt.floor(_QUARTER_HOUR)).dt.total_seconds()
    return frame.assign(clock=past_the_quarter.fillna(pd.Series(-1.0 - integers(rows["date"]))))


def _paired(old: pd.DataFrame, new: pd.DataFrame, on: list[str]) -> pd.DataFrame:
    """Return the pairs that are equal in these columns, and may be one trade of one picker."""
    new = new[new[on[0]].isin(old[on[0]])]
    pairs = old.merge(new.assign(**{f"{name}_new": new[name] for name in on}), on=on, suffixes=("", "_new"))
    is_near = (pairs["date"] - pairs["date_new"]).abs() <= _DAY
    is_same_source = (pairs["source"] == pairs["source_new"]) | pairs["is_same_file"]
    return pairs[is_near & is_same_source & _agree(pairs, "account")]


def _agree(pairs: pd.DataFrame, name: str) -> pd.Series:
    """Flag the pairs that are equal in this column, or of which one lacks it."""
    old, new = pairs[name], pairs[f"{name}_new"]
    return (old == new) | old.isna() | new.isna()


def _is_respelled(pairs: pd.DataFrame) -> np.ndarray:
    """Flag the pairs whose tickers are one in two spellings, as HAL and HAL.NS, or ETHBTC and ETH-BTC."""

    def letters(names: pd.Series) -> pd.Series:
        return names.str.replace(r"=X$|(?<=USD)[TC]$|\W", "", regex=True)

    old = letters(pairs["ticker"])
    bare = pairs["ticker_new"].str.replace(r"\.\w+$", "", regex=True)
    return np.any([old == letters(new) for new in (pairs["ticker_new"], pairs["symbol_new"], bare)], axis=0)


def _with_same_figures(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Return the pairs that are one fill in any export, the surest first."""
    pairs = _paired(old, new, _FIGURES)
    pairs["in_same_row"] = pairs["row"] == pairs["row_new"]
    pairs["has_same_time"] = _agree(pairs, "time")
    # Whole hours apart, two fills share their seconds only if they are one.
    is_same_moment = pairs["has_same_time"] | pairs["in_same_row"] | (pairs["clock"] % 60 != 0)
    has_same_side = (pairs["side"] == pairs["side_new"]) | pairs["in_same_row"]
    fitting = pairs[is_same_moment & has_same_side & _is_respelled(pairs)]
    return fitting.sort_values(["in_same_row", "has_same_time"], ascending=False, kind="stable")


def _in_same_row(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Return the pairs from one row of one file that are one fill, although something is read otherwise."""
    pairs = _paired(old[old["is_same_file"]], new, ["row"])
    has_same_size = pairs["size"] == pairs["size_new"]
    has_same_price = pairs["price"] == pairs["price_new"]
    has_same_clock = (pairs["clock"] == pairs["clock_new"]) | pairs["time"].isna()
    has_one_figure = has_same_size | has_same_price | (pairs["time"] == pairs["time_new"])
    is_same_trade = (_is_respelled(pairs) & has_one_figure) | (has_same_size & has_same_price)
    return pairs[has_same_clock & is_same_trade & _agree(pairs, "id")]


def _with_mended_ticker(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Return the pairs that differ in their ticker alone, if the file was mended and not overwritten."""
    old = old[old["is_same_file"] & old["date"].between(new["date"].min(), new["date"].max())]
    old_keys = pd.MultiIndex.from_frame(old[["ticker", "date", *_FIGURES]])
    new_keys = pd.MultiIndex.from_frame(new[["ticker", "date", *_FIGURES]])
    stayed = old_keys.isin(new_keys)
    pairs = _paired(old[~stayed], new[~new_keys.isin(old_keys)], ["date", "side", *_FIGURES])
    pairs = pairs[_agree(pairs, "time") & _agree(pairs, "id") & _agree(pairs, "exit_price")]
    is_mostly_the_same = stayed.sum() + pairs["old"].nunique() > len(old) / 2
    return pairs if is_mostly_the_same else pairs[:0]


def _taken_for_fills(old: pd.DataFrame, new: pd.DataFrame, skipped_rows: np.ndarray) -> np.ndarray:
    """Return the places of this file's rows that an earlier release took for fills, and that are none.

    An order that is listed beside its executions is one such row.
    """
    is_of_this_file = old["is_same_file"] & old["is_earlier_format"]
    is_of_this_file &= old["date"].between(new["date"].min(), new["date"].max())
    names = [*new["ticker"].unique(), *new["symbol"].unique()]
    is_of_this_file &= old["size"].isin(new["size"]) | old["ticker"].isin(names)
    is_no_fill = old["row"].isin(skipped_rows) | (old["row"] < new["row"].min())
    return old["old"][is_of_this_file & is_no_fill].to_numpy()
