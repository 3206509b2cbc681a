"""Draws the page's charts as PNG images. Each function needs nothing but its arguments."""

import base64
import io
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from reflection_assets.review.phrases import share
from reflection_assets.review.weeks import TRAILING_WEEKS

_INK = "#1c2430"
_MUTED = "#5b6675"
_GRID = "#e9ecf0"
_ACCENT = "#24599c"


def running_total(days: Sequence[date], totals: Sequence[float], shade: bool, end: str, unit: str) -> str:
    """A line through the totals at the ends of weeks. `shade` marks the trailing weeks."""
    ends = np.array(days)
    figure, axes = _figure(2.7, left=0.11, right=0.88)
    if shade:
        axes.axvspan(ends[-TRAILING_WEEKS - 1], ends[-1], color=_GRID, alpha=0.7, linewidth=0)
    axes.axhline(0, color=_MUTED, linewidth=0.8)
    axes.plot(ends, totals, color=_ACCENT, linewidth=1.8, marker="o", markersize=5, markevery=[-1])
    _label(axes, end, (ends[-1], totals[-1]), (7, 0), color=_ACCENT, weight="bold")
    locator = AutoDateLocator(minticks=3, maxticks=8)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    axes.yaxis.set_major_formatter("{x:,.10g}" + unit)
    axes.margins(x=0.01, y=0.1)
    axes.grid(axis="y", color=_GRID)
    return _png(figure)


def hit_rates(cards: Sequence[Mapping[str, Any]]) -> str:
    """A dot for each scorecard's hit rate, on a bar for its interval."""
    figure, axes = _figure(0.45 + 0.36 * len(cards), left=0.14, right=0.64)
    axes.axvline(0.5, color=_MUTED, linewidth=0.8, linestyle="--")
    shown = [0.4, 0.6]
    beside = {"xycoords": ("axes fraction", "data")}
    for place, card in enumerate(cards):
        shown.append(card["hit_rate"])
        if card["hit_rate_low"] is not None:
            ends = [card["hit_rate_low"], card["hit_rate_high"]]
            shown += ends
            axes.plot(ends, [place, place], color=_ACCENT, alpha=0.3, linewidth=6, solid_capstyle="butt")
        axes.plot(card["hit_rate"], place, "o", color=_ACCENT, markersize=7, clip_on=False)
        rate = share(card["hit_rate"])
        _label(axes, rate, (1, place), (42, 0), weight="bold", ha="right", color=_INK, **beside)
        counts = f"of {card['scored']:,}; {card['pending']:,} pending"
        _label(axes, counts, (1, place), (46, 0), color=_MUTED, **beside)
    axes.set_yticks(range(len(cards)), [card["group"].capitalize() for card in cards], color=_INK)
    axes.set(xlim=(max(min(shown) - 0.03, 0), min(max(shown) + 0.03, 1)), ylim=(len(cards) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.locator_params(axis="x", nbins=6, steps=[1, 2, 5, 10])
    axes.grid(axis="x", color=_GRID)
    return _png(figure)


def calibration(bands: Sequence[Mapping[str, Any]]) -> str:
    """The hit rate of each band of conviction, against the diagonal."""
    figure, axes = _figure(3.1, left=0.1, bottom=0.55)
    stated = [band["mean_conviction"] for band in bands]
    won = [band["hit_rate"] for band in bands]
    axes.plot([0, 1], [0, 1], color=_MUTED, linewidth=0.8, linestyle="--")
    axes.plot(stated, won, color=_ACCENT, alpha=0.3, linewidth=1.8)
    axes.plot(stated, won, "o", color=_ACCENT, markersize=7, clip_on=False)
    for band in bands:
        offset = (0, 18 if band["hit_rate"] < 0.2 else -19)
        text = f"{share(band['hit_rate'])}\nof {band['calls']:,}"
        point = (band["mean_conviction"], band["hit_rate"])
        _label(axes, text, point, offset, ha="center", color=_INK, size=8.5)
    axes.set(xlim=(max(min(stated) - 0.1, 0), 1), ylim=(0, 1))
    axes.set_xlabel("Stated conviction", color=_MUTED)
    axes.set_ylabel("Hit rate", color=_MUTED)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(color=_GRID)
    return _png(figure)


def _figure(
    height: float, *, left: float = 0.07, right: float = 0.91, bottom: float = 0.38
) -> tuple[Figure, Axes]:
    """`height` and `bottom` are in inches, `left` and `right` in shares of the width."""
    figure = Figure(figsize=(7.2, height), dpi=200)
    figure.subplots_adjust(left=left, right=right, bottom=bottom / height, top=1 - 0.08 / height)
    axes = figure.add_subplot()
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, pad=6, colors=_MUTED)
    axes.set_axisbelow(True)
    return figure, axes


def _label(axes: Axes, text: str, point: tuple[Any, Any], offset: tuple[int, int], **style: Any) -> None:
    axes.annotate(text, point, xytext=offset, textcoords="offset points", va="center", **style)


def _png(figure: Figure) -> str:
    """In base64."""
    image = io.BytesIO()
    figure.savefig(image, format="png", metadata={"Software": None})
    return base64.b64encode(image.getvalue()).decode()
