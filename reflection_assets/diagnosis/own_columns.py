"""Reads the few columns of a user's file that describe how a trade ended."""

import polars as pl
from polars import col

from reflection_assets.calls.frame import IS_OPTION

OWN_COLUMNS = ["extra", "stop", "stated_exit_price"]  # the stored ones that this module reads
_AT_NEITHER = "at neither stop nor target"
_SLACK = 0.01  # by which a file's extremes may miss the entry
_AT_THE_LEVEL = 0.1  # an exit that stops short of a level by this share of its distance still counts as at it


def own_extremes() -> dict[str, pl.Expr]:
    """Return the `worst` and the `best` move in each trade's direction, where its own file states them.

    The file gives either its lowest and highest price, or the two moves as percentages.
    """
    lowest = _number("(?:min|lowest|minimum) (?:rate|price)") / col("entry") - 1
    highest = _number("(?:max|highest|maximum) (?:rate|price)") / col("entry") - 1
    if_priced = pl.when(lowest.is_between(-1, _SLACK, "right"), highest >= -_SLACK, ~IS_OPTION)
    is_long = col("direction") > 0
    worst = pl.coalesce(
        if_priced.then(pl.when(is_long).then(lowest).otherwise(-highest)),
        -_number(r"(?:mae|drawdown|adverse excursion) \(?%\)?").abs() / 100,
    )
    best = pl.coalesce(
        if_priced.then(pl.when(is_long).then(highest).otherwise(-lowest)),
        _number(r"(?:mfe|run up|favou?rable excursion) \(?%\)?").abs() / 100,
    )
    # A backtest's extremes take in the whole candle of the exit. Nothing came after a stop or a target.
    reason, final = exit_reason(), col("price_move")
    is_by_a_level = reason != _AT_NEITHER
    was_stopped = is_by_a_level & reason.str.contains(r"(?i)stop|liquidat|\bsl\b") & (final < 0)
    met_target = is_by_a_level & reason.str.contains(r"(?i)target|profit|\b(?:roi|tp)\b") & (final > 0)
    return {
        "worst": pl.when(was_stopped, worst.is_not_null()).then(final).otherwise(worst),
        "best": pl.when(met_target, best.is_not_null()).then(final).otherwise(best),
    }


def exit_reason() -> pl.Expr:
    """Return why each closed trade ended: as its file says, or else by its exit against its stop and target.

    It is null where nothing tells.
    """
    levels = {
        "at the stop": (pl.coalesce(_number("stop at close"), "stop"), -1),
        "at the target": (pl.coalesce(_number("target at close"), "target"), 1),
    }
    reached = []
    for words, (level, side) in levels.items():
        beyond = side * col("direction") * (col("stated_exit_price") - level)
        is_reached = (level > 0) & (beyond >= -_AT_THE_LEVEL * (level - col("entry")).abs())
        reached.append(pl.when(is_reached).then(pl.lit(words)))
    has_level = pl.any_horizontal(level > 0 for level, _ in levels.values())
    by_levels = pl.when(has_level, ~IS_OPTION).then(pl.coalesce(*reached, pl.lit(_AT_NEITHER)))
    stated = _text("(?:exit|close|closing|sell) (?:reason|type|name|signal|tag)|reason for exit")
    return pl.coalesce(stated, by_levels)


def _text(name: str) -> pl.Expr:
    """Return the cell of the own column whose name fits a pattern.

    A space there is any separator, or none.
    """
    pattern = rf'(?i)[{{,] ?"(?:{name.replace(" ", "[ _-]?")})": ("(?:[^"\\]|\\.)+"|[-\d.eE]+)'
    return col("extra").str.extract(pattern).str.json_path_match("$")


def _number(name: str) -> pl.Expr:
    """Return the same cell as a number, or null."""
    return _text(name).str.strip_chars(" %").cast(pl.Float64, strict=False).fill_nan(None)
