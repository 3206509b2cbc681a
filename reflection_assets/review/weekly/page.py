"""One HTML page for a week, with no scripts and nothing to fetch, so that it can be mailed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import pandas as pd

from reflection_assets.home import Home
from reflection_assets.review.frame import hide_results, total_pnl
from reflection_assets.review.memory_evaluation import evaluate_memory
from reflection_assets.review.phrases import share
from reflection_assets.review.prompts.measures import graded, reliability, squared_errors
from reflection_assets.review.rendering import render
from reflection_assets.review.scorecards import score
from reflection_assets.review.timeline import Timeline
from reflection_assets.review.weekly.facts import WeekFacts
from reflection_assets.review.weeks import TRAILING_WEEKS, WEEK, weeks_between
from reflection_assets.storage.freshness import fingerprint

_MOST_CURRENCIES = 3
_KEPT_IMAGES = 14  # those of the two pages that a run makes unasked


@dataclass(frozen=True)
class _Chart:
    title: str
    caption: str
    description: str = ""  # for readers who cannot see the image
    png: str = ""  # in base64; empty where there is nothing to draw


@dataclass
class _Images:
    by_data: dict[str, str] = field(default_factory=dict)  # the newest last


def render_page(home: Home, timeline: Timeline, facts: WeekFacts, prose: str | None) -> str:
    """The week's facts, and charts of the whole record up to its end. Hold the lock of the reports."""
    record = _record(home, timeline, facts.week_start)
    return render("weekly.html.j2", facts=facts, prose=prose, zip=zip, **record)


def _record(home: Home, timeline: Timeline, week: date) -> dict[str, Any]:
    closed = timeline.closed.loc[
        : pd.Timestamp(week), ["date", "conviction", "won", "signed_alpha", "pnl", "currency"]
    ]
    scored = closed.dropna(subset="won")
    if scored.empty:
        return {"charts": []}
    made = timeline.made.loc[: pd.Timestamp(week)].reset_index(drop=True)
    calls = hide_results(made, unless=made["closed_on"] < pd.Timestamp(week + WEEK))
    overall, *cards = score(calls, ("all", "regime", "rating")).to_pylist()
    pnl = total_pnl(scored)
    busiest = scored.dropna(subset="pnl")["currency"].value_counts().index[: min(len(pnl), _MOST_CURRENCIES)]
    totals = [_cumulative_pnl(home, scored, week, currency) for currency in busiest]
    if scored["signed_alpha"].notna().any():
        totals.append(_cumulative_alpha(home, scored, week))
    return {
        "pnl": pnl,
        "record": overall,
        "since": scored["date"].min(),
        "memory": evaluate_memory(calls),
        "charts": [
            *totals,
            _hit_rates(home, cards, "regime"),
            _hit_rates(home, cards, "rating"),
            _calibration(home, graded(scored)),
        ],
    }


def _cumulative_alpha(home: Home, scored: pd.DataFrame, last_week: date) -> _Chart:
    caption = "The alpha of every call, added up, in percent of one call's stake."
    return _cumulative(
        home, scored["signed_alpha"] * 100, last_week, _Chart("Cumulative alpha", caption), "%"
    )


def _cumulative_pnl(home: Home, scored: pd.DataFrame, last_week: date, currency: str) -> _Chart:
    pnl = scored["pnl"].where(scored["currency"] == currency)
    return _cumulative(home, pnl, last_week, _Chart(f"Cumulative P&L in {currency}", "After fees."), "")


def _cumulative(home: Home, figures: pd.Series, last_week: date, chart: _Chart, unit: str) -> _Chart:
    weeks = weeks_between(figures.index[0].date(), last_week)
    weekly = figures.groupby("week").sum().reindex(pd.DatetimeIndex(weeks), fill_value=0)
    totals = [0, *weekly.cumsum()]
    shade = len(weeks) > TRAILING_WEEKS
    end = f"{totals[-1]:+,.0f}{unit}" if unit or abs(totals[-1]) >= 100 else f"{totals[-1]:+.3g}"
    image = _image(
        home, "running_total", days=[*weeks, last_week + WEEK], totals=totals, shade=shade, end=end, unit=unit
    )
    shaded = f" The last {TRAILING_WEEKS} weeks are shaded." if shade else ""
    return _Chart(chart.title, chart.caption + shaded, f"A line that ends at {end}.", image)


def _hit_rates(home: Home, all_cards: Sequence[dict[str, Any]], grouping: str) -> _Chart:
    cards = [card for card in all_cards if card["group_by"] == grouping and card["scored"]]
    caption = "Bars are 95% intervals. One that crosses the dashed line cannot be told from a coin toss."
    if any(card["hit_rate_low"] is None for card in cards):
        caption += " A dot without a bar rests on too few weeks for one."
    return _Chart(
        f"Hit rate by {grouping}",
        caption,
        "; ".join(f"{card['group']}: {share(card['hit_rate'])} of {card['scored']:,}" for card in cards),
        _image(home, "hit_rates", cards=cards),
    )


def _calibration(home: Home, calls: pd.DataFrame) -> _Chart:
    if calls.empty:
        return _Chart("Calibration", "No closed call has a conviction, so there is nothing to draw.")
    bands = reliability(calls).reset_index().to_dict("records")
    brier_score = squared_errors(calls).mean()
    return _Chart(
        "Calibration",
        "Below the dashed line, calls won less often than their conviction claimed. "
        f"The Brier score is {brier_score:.3f}: lower is better, and always saying 50% scores 0.250.",
        "; ".join(f"conviction {own['band']}: {share(own['hit_rate'])} of {own['calls']:,}" for own in bands),
        _image(home, "calibration", bands=bands),
    )


def _image(home: Home, kind: str, **data: Any) -> str:
    """What the function `kind` of `drawing` makes of the data. matplotlib is slow, so images are kept."""
    file = home.warehouse.state("weekly_images", _Images)
    images = file.load().by_data
    key = fingerprint(kind, data)
    if key not in images:
        from reflection_assets.review.weekly import drawing

        images[key] = getattr(drawing, kind)(**data)
        file.save(_Images(dict(list(images.items())[-_KEPT_IMAGES:])))
    return images[key]
