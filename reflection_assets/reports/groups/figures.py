"""The rows of `leaderboards`."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.calls.statistics import Clusters, copies_of, t_interval
from reflection_assets.reports.groups.dimensions import Dimension, dimensions_of
from reflection_assets.reports.groups.luck import Means, p_values, shrunk_means, verdicts
from reflection_assets.reports.groups.overdue import MOST_OVERDUE
from reflection_assets.reports.groups.record import Horizon, Record, rests_on_alpha
from reflection_assets.storage.arrays import numbers, with_column
from reflection_assets.storage.schemas.leaderboards import LEADERBOARDS
from reflection_assets.storage.threads import in_threads

_SIDES = {"long": 1, "short": -1}


def leaderboards_of(record: Record, set_aside: Collection[str]) -> pa.Table:
    if not len(record):
        return LEADERBOARDS.schema.empty_table()
    horizons = in_threads(record.horizon, record.horizons)
    boards = [board_of(record, dimension, horizons) for dimension in dimensions_of(record, set_aside)]
    return pa.concat_tables(boards).combine_chunks()


def board_of(record: Record, dimension: Dimension, horizons: Sequence[Horizon]) -> pa.Table:
    """By horizon, then by rank. Every row that could be tested counts in the correction."""
    groups = _Groups(record, dimension)
    rows = pa.concat_tables(in_threads(groups.rows_at, horizons))
    uncorrected = numbers(rows["p_value"])
    corrected = np.minimum(uncorrected * np.isfinite(uncorrected).sum(), 1)
    mean = numbers(pc.if_else(pc.equal(rows["measure"], "alpha"), rows["mean_alpha"], rows["mean_return"]))
    verdict = verdicts(mean, corrected, record.settings.findings.false_alarm_rate)
    rows = with_column(rows, "p_value", pa.array(corrected, from_pandas=True))
    return with_column(rows, "verdict", pa.array(verdict, pa.string()))


class _Groups:
    """The calls of each of a dimension's values."""

    def __init__(self, record: Record, dimension: Dimension) -> None:
        self._record = record
        self._dimension = dimension
        self._size = len(dimension.values)
        self._copies = copies_of(dimension.codes, record.move[dimension.calls])
        calls, overdue = self._count_and_total(record.overdue)
        self._leaves_open = overdue > MOST_OVERDUE * calls

    def rows_at(self, horizon: Horizon) -> pa.Table:
        dimension = self._dimension
        clusters = Clusters(dimension.codes, horizon.block[dimension.calls], self._size)

        def means_of(values: np.ndarray) -> Means:
            return clusters.means(values[dimension.calls], self._copies)

        means = {"alpha": means_of(horizon.alpha), "return": means_of(horizon.net_return)}
        by_alpha = rests_on_alpha(means["alpha"]["calls"], means["return"]["calls"])
        judged = {
            name: np.where(by_alpha, own, means["return"][name]) for name, own in means["alpha"].items()
        }
        shrunk = np.where(self._leaves_open, np.nan, shrunk_means(judged))
        columns: dict[str, Any] = {
            "dimension": [dimension.name] * self._size,
            "value": dimension.values,
            "horizon": np.full(self._size, horizon.sessions),
            "own_window": np.full(self._size, horizon.is_own_window),
            "measure": np.where(by_alpha, "alpha", "return").tolist(),
            "leaves_open": self._leaves_open,
            "p_value": np.where(self._leaves_open, np.nan, p_values(judged)),
            "shrunk_alpha": np.where(by_alpha, shrunk, np.nan),
            "shrunk_return": np.where(by_alpha, np.nan, shrunk),
        }
        for name, own in means.items():
            columns[f"mean_{name}"] = own["mean"]
            columns[f"{name}_low"], columns[f"{name}_high"] = t_interval(own)
        for side, direction in _SIDES.items():
            own = means_of(np.where(self._record.direction == direction, horizon.alpha, np.nan))
            columns[f"{side}_calls"] = own["calls"]
            columns[f"{side}_alpha"] = own["mean"]
            columns[f"{side}_alpha_low"], columns[f"{side}_alpha_high"] = t_interval(own)
        columns["calls"], columns["hit_rate"] = self._count_and_mean(horizon.won)
        columns["wins"] = np.rint(np.nan_to_num(columns["calls"] * columns["hit_rate"])).astype(int)
        columns["beta_calls"], columns["alpha_after_beta"] = self._count_and_mean(horizon.alpha_after_beta)
        _, columns["alpha_after_costs"] = self._count_and_mean(horizon.alpha_after_costs)
        columns["targets"], columns["target_rate"] = self._count_and_mean(horizon.reached_target)
        _, columns["sessions_to_target"] = self._count_and_mean(horizon.sessions_to_target)
        if horizon.is_own_window:
            columns |= self._money()

        rows = LEADERBOARDS.build(columns).filter(pc.field("calls") > 0)
        rows = rows.append_column("merit", pc.coalesce(rows["shrunk_alpha"], rows["shrunk_return"]))
        rows = rows.sort_by([("merit", "descending"), ("value", "ascending")])
        is_unranked = np.isnan(numbers(rows["merit"]))
        rows = rows.drop_columns("merit")
        return with_column(rows, "rank", pa.array(np.arange(len(rows)) + 1, pa.int32(), mask=is_unranked))

    def _count_and_mean(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count, total = self._count_and_total(values)
        return count, total / np.where(count, count, np.nan)

    def _count_and_total(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if np.isnan(values).all():  # as targets and money are in most homes
            return np.zeros(self._size, int), np.zeros(self._size)
        values = values[self._dimension.calls]
        is_known = ~np.isnan(values)
        codes = self._dimension.codes[is_known]
        return np.bincount(codes, minlength=self._size), np.bincount(codes, values[is_known], self._size)

    def _money(self) -> dict[str, Any]:
        pnl, currency = self._record.pnl, self._record.currency
        amounts: list[list[dict[str, object]]] = [[] for _ in range(self._size)]
        for name in sorted(filter(None, currency.texts)):
            in_it = np.where(currency.codes == currency.texts.index(name), pnl, np.nan)
            trades, total = self._count_and_total(in_it)
            for group in np.flatnonzero(trades):
                amounts[group].append({"currency": name, "amount": round(total[group], 8)})
        has_one_currency = np.array([len(group) == 1 for group in amounts])
        trades, expectancy = self._count_and_mean(pnl)
        _, gains = self._count_and_total(np.maximum(pnl, 0))
        _, losses = self._count_and_total(np.maximum(-pnl, 0))
        return {
            "pnl": amounts,
            "trades": trades,
            "profit_factor": gains / np.where(has_one_currency & (losses > 0), losses, np.nan),
            "expectancy": np.where(has_one_currency, expectancy, np.nan),
        }
