"""The answer that opens a page, in words."""

from collections.abc import Sequence
from dataclasses import dataclass

from reflection_assets.domain.wording import count
from reflection_assets.reports.groups.lookup import SOURCE, SkillVerdict
from reflection_assets.reports.phrases import mean_percent
from reflection_assets.reports.site.charts import Row, horizon_label, measure_of, name_of
from reflection_assets.reports.site.files import as_heading, in_currencies
from reflection_assets.stats.significance import FEWEST_BLOCKS, FEWEST_CALLS

_NAMED = 5
_MOST_CURRENCIES = 3  # in a headline
_NEEDS = f"{FEWEST_CALLS} calls, spread over {FEWEST_BLOCKS} holding periods of a week or more"
_LEFT_OPEN = (
    "Many calls have no result: trades that are open for unusually long, or picks whose prices ended. "
    "If those are the losers, the closed ones flatter the record."
)
_ENDINGS = {
    SkillVerdict.SKILL.value: "which is more than luck",
    SkillVerdict.HARM.value: "which is worse than bad luck",
    SkillVerdict.LUCK.value: "which could be luck",
}


@dataclass(frozen=True)
class Answer:
    """A headline, and the sentences that back it up."""

    headline: str
    detail: str


def leads_with_money(row: Row) -> bool:
    """Return whether most of a leaderboard row's calls are trades, so that its P&L comes first."""
    return (row["trades"] or 0) * 2 > row["calls"]


def is_eaten_by_costs(row: Row) -> bool:
    """Return whether a row shows skill by its alpha, and yet has no alpha left after costs."""
    is_skill_by_alpha = row["verdict"] == SkillVerdict.SKILL and row["measure"] == "alpha"
    return is_skill_by_alpha and row["alpha_after_costs"] <= 0


def edge_verdict(horizons: Sequence[Row]) -> str:
    """Say at which horizons a group shows skill, given its row for each."""
    edges = [
        horizon_label(row).lower() + (" (before costs only)" if is_eaten_by_costs(row) else "")
        for row in horizons
        if row["verdict"] == SkillVerdict.SKILL
    ]
    if any(row["leaves_open"] for row in horizons):
        return "No horizon can be judged while so many calls are open"
    return f"There is an edge: {', '.join(edges)}" if edges else "No horizon shows an edge"


def record_verdict(horizons: Sequence[Row], compared: int = 1) -> Answer:
    """Say how one group did, given its row for each horizon.

    `compared` is the number of groups that its verdict allows for.
    """
    own = next(row for row in horizons if row["own_window"])
    mean = measure_of(own)["mean"] or 0.0
    ending = "which is too little to judge" if own["p_value"] is None else _ENDINGS[own["verdict"]]
    if own["leaves_open"]:
        ending = "but too many are still open to judge"
    if leads_with_money(own):
        made = f"{count(own['trades'], 'trade')} came to {in_currencies(own['pnl'])}"
        if len(own["pnl"]) > _MOST_CURRENCIES:
            gained = "gained" if mean > 0 else "lost"
            trades = f"{count(own['trades'], 'trade')} in {len(own['pnl'])} currencies"
            made = f"{trades} {gained} {abs(mean):.2%} on average"
        # The test is of the mean percentage, in which a few large positions do not show.
        agrees = all((one["amount"] > 0) == (mean > 0) for one in own["pnl"])
        headline = f"{made}, {ending}" if agrees or own["verdict"] == SkillVerdict.LUCK else made
    elif own["measure"] == "alpha":
        did = "beat" if mean >= 0 else "trailed"
        headline = f"{count(own['calls'], 'call')} {did} the market by {abs(mean):.2%} on average, {ending}"
        if not round(mean, 4):
            headline = f"{count(own['calls'], 'call')} did no better and no worse than the market"
    else:
        headline = f"{count(own['calls'], 'call')} returned {mean_percent(mean)} on average, {ending}"
    return Answer(headline, " ".join([*_evidence(own, len(horizons), compared), *_other_horizons(horizons)]))


def _evidence(row: Row, horizons: int, compared: int) -> list[str]:
    """Return the sentences on a row's interval and on how far luck explains it."""
    figures = measure_of(row)
    low, high = figures["low"], figures["high"]
    name = "alpha" if row["measure"] == "alpha" else "return"
    sentences = []
    if low is not None and high is not None and not row["leaves_open"]:
        sentences.append(
            f"The mean {name} is {mean_percent(figures['mean'])}. Without good or bad luck, it would "
            f"probably lie between "
            f"{mean_percent(low)} and {mean_percent(high)}."
        )
    is_profit = leads_with_money(row) and all(one["amount"] > 0 for one in row["pnl"])
    if is_profit and row["measure"] == "alpha" and (figures["mean"] or 0) < 0:
        sentences.append("So the trades made money, but on average did no better than the market.")
    if is_eaten_by_costs(row):
        sentences.append(f"Costs take all of it: after them it is {mean_percent(row['alpha_after_costs'])}.")
    if row["leaves_open"]:
        sentences.append(_LEFT_OPEN)
    elif row["p_value"] is None:
        sentences.append(f"A verdict needs {_NEEDS}.")
    elif row["verdict"] == SkillVerdict.LUCK and low is not None and high is not None and low * high > 0:
        among = f"{count(compared, 'source')} at " if compared > 1 else ""
        tests = among + count(horizons, "horizon")
        sentences.append(f"Among {tests}, luck alone often gives one such result.")
    elif row["verdict"] != SkillVerdict.LUCK:
        result = "an alpha before costs" if is_eaten_by_costs(row) else "a result"
        chance = max(row["p_value"], 0.001)
        sentences.append(f"At most {chance:.1%} of pickers with no edge either way would get such {result}.")
    return sentences


def _other_horizons(horizons: Sequence[Row]) -> list[str]:
    """Return a sentence for each fixed horizon whose result is more than luck."""
    return [
        f"Over {count(row['horizon'], 'session')} the mean {row['measure']} is "
        f"{mean_percent(measure_of(row)['mean'])}, {_ENDINGS[row['verdict']]}."
        for row in horizons
        if not row["own_window"] and row["verdict"] != SkillVerdict.LUCK
    ]


def board_verdict(dimension: str, rows: Sequence[Row], total: int) -> Answer:
    """Say who stands out on a leaderboard, or why nobody does. `rows` are the shown ones of `total`."""
    noun = "source" if dimension == SOURCE else "group"
    if judged := [row for row in rows if row["verdict"] != SkillVerdict.LUCK]:
        rest = " The others could be luck." if len(judged) < total else ""
        among = f", even among {count(total, noun)}" if total > 1 else ""
        detail = (
            f"Skill is a mean gain that luck is unlikely to explain{among}, and harm is such a loss.{rest}"
        )
        return Answer(_who_stands_out(dimension, judged, total), detail)
    if all(row["p_value"] is None for row in rows):
        too_few = f"Calls that are open together share one market, so a verdict needs {_NEEDS}."
        cause = _LEFT_OPEN if any(row["leaves_open"] for row in rows) else too_few
        return Answer(f"No {noun} can be judged yet", cause)
    if total == 1:
        return Answer(f"The one {noun} cannot be told from luck", "There is no other to compare it with.")
    ranked = [row for row in rows if row["rank"]]
    order = (
        f"The first is {_names(ranked[:1])} and the last {_names(ranked[-1:])}, but no"
        if ranked[1:]
        else "No"
    )
    return Answer(
        f"{'Neither' if total == 2 else 'None'} of the {count(total, noun)} can be told from luck",
        f"{order} mean is far enough from zero to rule out chance. The order is no reason to back or "
        f"drop any of them.",
    )


def _who_stands_out(dimension: str, judged: Sequence[Row], total: int) -> str:
    """Name the groups that show skill, and those that show harm."""
    opening = f"By {as_heading(dimension)}: "
    parts = []
    for verdict, order in ((SkillVerdict.SKILL, judged), (SkillVerdict.HARM, judged[::-1])):
        some = [row for row in order if row["verdict"] == verdict]
        if len(some) == total > 2:
            return f"{opening}all {total:,} show {verdict}"
        if some:
            parts.append(f"{_names(some)} {'shows' if len(some) == 1 else 'show'} {verdict}")
    return ("" if dimension == SOURCE else opening) + "; ".join(parts)


def _names(rows: Sequence[Row]) -> str:
    """List the first few of the groups' names."""
    names = list(map(_name_in_sentence, rows[:_NAMED]))
    if len(rows) > _NAMED:
        names.append(f"{len(rows) - _NAMED} more")
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def _name_in_sentence(row: Row) -> str:
    """Return a group's name, isolated so that a right-to-left name cannot turn the sentence around."""
    name = name_of(row)[:60] if row["dimension"] == SOURCE else f'"{row["value"][:60]}"'
    return name if name.isascii() else f"\N{LEFT-TO-RIGHT MARK}{name}\N{LEFT-TO-RIGHT MARK}"
