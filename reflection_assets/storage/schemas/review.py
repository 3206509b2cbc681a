"""The tables of the weekly review, and of the evidence on what helps."""

from collections.abc import Mapping

import pyarrow as pa

from reflection_assets.storage.schemas.spec import COUNT, DATE, NUMBER, TEXT, Column, TableSpec, list_of

_WEEK_START = Column("week_start", DATE, "The week's first day. A row shows only what was known at its end.")
_PENDING = Column("pending", COUNT, "Decisions of any earlier date still without a result at the week's end.")
_RESULTS = list_of(
    name=TEXT, closed=COUNT, scored=COUNT, wins=COUNT, hit_rate=NUMBER, mean_alpha=NUMBER, pending=COUNT
)
_CALLS = list_of(decision_id=TEXT, rating=TEXT, raw_return=NUMBER, signed_alpha=NUMBER)
_AMOUNTS = list_of(currency=TEXT, amount=NUMBER)

WEEKLY_REPORTS = TableSpec(
    "weekly_reports",
    "One row per week: the trades that closed in it, and the biases that showed by then.",
    ("week_start",),
    (
        _WEEK_START,
        Column("made", COUNT, "Decisions dated in the week."),
        Column("closed", COUNT, "Decisions whose result became known in the week, Holds included."),
        Column("scored", COUNT, "The long and short calls among them."),
        Column("wins", COUNT, "The scored calls that won."),
        Column("hit_rate", NUMBER, "`wins` over `scored`. Null without a scored call."),
        Column("mean_alpha", NUMBER, "Mean alpha of the scored calls, with the sign flipped for shorts."),
        Column("with_alpha", COUNT, "The scored calls that have an alpha."),
        _PENDING,
        Column("trailing_scored", COUNT, "`scored` over the 26 weeks that end with this one."),
        Column("trailing_hit_rate", NUMBER, "`hit_rate` over those 26 weeks."),
        Column("trailing_mean_alpha", NUMBER, "`mean_alpha` over those 26 weeks."),
        Column("finding", TEXT, "The week in plain words."),
        Column(
            "biases",
            list_of(
                kind=TEXT, name=TEXT, side=TEXT, title=TEXT, description=TEXT, calls=COUNT, p_value=NUMBER
            ),
            "Kind `outcome` is a finding or a habit of the diagnosis, with a corrected p-value. "
            "Kind `habit` only describes.",
        ),
        Column(
            "by_rating", _RESULTS, "The week's results for each rating. `pending` is of its own decisions."
        ),
        Column("by_regime", _RESULTS, "The same for each regime."),
        Column("by_source", _RESULTS, "The same for the 25 sources that closed the most trades."),
        Column(
            "best_calls", _CALLS, "Up to three calls with the highest signed alpha, or P&L if all have one."
        ),
        Column("worst_calls", _CALLS, "Up to three losing calls, chosen the same way."),
        Column("lessons_gained", pa.list_(TEXT), "Lessons active at the week's end but not at its start."),
        Column("lessons_retired", pa.list_(TEXT), "Lessons active at its start but not at its end."),
        Column("pnl", _AMOUNTS, "What the week's trades made, in each currency."),
    ),
)

_MEASURES = (
    Column("theses", COUNT, "Decisions dated in the week that have a thesis."),
    Column("fincot_completeness", NUMBER, "Mean share of `fincot_steps` that those theses name."),
    Column("had_lessons", COUNT, "The theses that had lessons to use."),
    Column("lesson_citation_rate", NUMBER, "The share of those that cite a lesson by its id."),
    Column("graded", COUNT, "Long and short calls with a conviction that closed in the week."),
    Column(
        "decision_consistency", NUMBER, "The share of those where conviction above 0.5 agrees with `won`."
    ),
    Column("confidence_calibration", NUMBER, "Their hit rate at conviction of 0.7 and up, minus that below."),
    Column("brier_score", NUMBER, "Their mean of (conviction - won) squared. Always saying 0.5 scores 0.25."),
    _PENDING,
)

PROMPT_EVALUATIONS = TableSpec(
    "prompt_evaluations",
    "One row per week: how well the picker's prompt did. A measure without data is null.",
    ("week_start",),
    (
        _WEEK_START,
        *_MEASURES,
        Column(
            "reliability",
            list_of(band=TEXT, calls=COUNT, mean_conviction=NUMBER, hit_rate=NUMBER),
            "The graded calls by band of conviction.",
        ),
        Column(
            "by_prompt_version",
            list_of(prompt_version=TEXT, **{column.name: column.type for column in _MEASURES}),
            "The same measures for each prompt version. The version is empty where none was recorded.",
        ),
        Column(
            "suggestions",
            list_of(measure=TEXT, problem=TEXT, instruction=TEXT, examples=pa.list_(TEXT)),
            "For each finding or weak measure, a line for the prompt, and decisions that show why.",
        ),
    ),
)

SCORECARDS = TableSpec(
    "scorecards",
    "One row per group of decisions: its hit rate and signed alpha, with 95% intervals.",
    ("group_by", "group"),
    (
        Column("group_by", TEXT, "all, source, rating, ticker, regime or prompt_version."),
        Column("group", TEXT, "The group's value. Empty for decisions without a source or a version."),
        Column("decisions", COUNT, "`resolved` plus `pending`."),
        Column("resolved", COUNT, "Decisions with a result, Holds included."),
        Column("pending", COUNT, "Decisions without one. No statistic includes them."),
        Column("scored", COUNT, "Resolved long and short calls. The statistics are of these."),
        Column("wins", COUNT, "The scored calls that won."),
        Column("hit_rate", NUMBER, "`wins` over `scored`."),
        Column(
            "hit_rate_low", NUMBER, "Its interval's lower end. Null under three holding periods of calls."
        ),
        Column("hit_rate_high", NUMBER, "Its interval's upper end."),
        Column("mean_signed_alpha", NUMBER, "Mean alpha, with the sign flipped for short calls."),
        Column("signed_alpha_low", NUMBER, "Its interval's lower end. Null where the hit rate's is."),
        Column("signed_alpha_high", NUMBER, "Its interval's upper end."),
        Column("pnl", _AMOUNTS, "What the group's trades made, in each currency."),
    ),
)

MEMORY_EVALUATIONS = TableSpec(
    "memory_evaluations",
    "One row: what heeding the findings would have saved, and whether the lessons tell good calls from bad.",
    ("through",),
    (
        Column("through", DATE, "The day on which the last result that it uses became known."),
        Column("verdict", TEXT, "On the lessons: helps or hurts if the interval excludes 0, or no evidence."),
        Column("lift", NUMBER, "Hit rate of supported calls minus that of warned ones, within each side."),
        Column("lift_low", NUMBER, "The lower end of its 95% interval. Null with too few calls or weeks."),
        Column("lift_high", NUMBER, "The upper end."),
        Column("base_rate", NUMBER, "The hit rate of all `calls`."),
        Column("calls", COUNT, "Resolved long and short calls. The same ticker, date and side count once."),
        Column("supported", COUNT, "Calls that the top lesson of their day supported."),
        Column("warned", COUNT, "Calls that it warned against."),
        Column("pending", COUNT, "Decisions without a result, which are left out."),
        Column("block_weeks", COUNT, "The length of the blocks of weeks that the interval resamples."),
        Column("finding", TEXT, "The verdict in plain words."),
        Column(
            "saved", NUMBER, "What the `skipped` calls lost. Negative if they gained, and null with none."
        ),
        Column("saved_low", NUMBER, "The lower end of its 95% interval. Null with too few weeks."),
        Column("saved_high", NUMBER, "The upper end."),
        Column(
            "saved_unit", TEXT, "The commonest unit of the warned calls, as in `cost_unit` of `findings`."
        ),
        Column(
            "skipped", COUNT, "Closed calls in that unit that a finding had warned of when they were made."
        ),
        Column("heeding", TEXT, "The saving in plain words, in each of the main units."),
    ),
)


def amount_rows(by_currency: Mapping[str, float]) -> list[dict[str, object]]:
    """Turn amounts by currency into a cell of a `pnl` column."""
    return [{"currency": currency, "amount": amount} for currency, amount in by_currency.items()]
