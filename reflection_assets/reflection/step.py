"""The reflections step, and what it can say about itself without running."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np

from reflection_assets.domain.wording import count
from reflection_assets.errors import InputError, ModelError
from reflection_assets.home import EVERYTHING, Home, Scope
from reflection_assets.llm.anthropic.batches import batch_files
from reflection_assets.llm.anthropic.client import KEY_VARIABLE, api_key
from reflection_assets.llm.ask import model_available
from reflection_assets.llm.budget import Budget
from reflection_assets.llm.dispatch import Tally
from reflection_assets.llm.messages import Tariff
from reflection_assets.outcomes.returns.step import returns_progress
from reflection_assets.reflection.by_rule import RULES
from reflection_assets.reflection.model.asking import ask_for_reflections, collect_batches
from reflection_assets.reflection.model.questions import in_open_batches, owed_in, request_for
from reflection_assets.reflection.model.replies import TRIES, current_asker
from reflection_assets.reflection.parts import notes_by_part, refresh_parts
from reflection_assets.reflection.plan import plan_part, writer_of
from reflection_assets.storage.freshness import Due
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.tables import BUCKETS, Summary

logger = logging.getLogger(__name__)

_ASKING = "reflections-asking"  # names the lock of whoever pays, and the notes on why they last stopped
_USUAL_OUTPUT_TOKENS = 180
_SAMPLED_PROMPTS = 20  # of each part, for an estimate


def update_reflections(
    home: Home,
    *,
    scope: Scope = EVERYTHING,
    buckets: Sequence[int] = BUCKETS,
    upgrade: bool = False,
    call_model: bool = True,
) -> Summary:
    """Gives each resolved decision its reflection. If the service fails, what it answered is written first.

    `upgrade` also asks Claude about rule-based rows, and about entries whose replies failed twice.
    """
    counts = refresh_parts(home, scope, buckets)
    tally = Tally()
    if call_model:
        _require_key(home, upgrade)
    if call_model and model_available(home) and (batch_files(home) or _owing(home, buckets, upgrade)):
        try:
            tally = _ask_claude(home, scope, buckets, upgrade)
        finally:
            counts += refresh_parts(home, scope, buckets)
    elif call_model and batch_files(home):
        logger.warning("A batch that is paid for cannot be collected: %s.", _why_rules(home))
    if counts["by_rules"]:
        logger.info("Wrote %s by rule: %s.", count(counts["by_rules"], "reflection"), _why_rules(home))
    if tally.failure:
        raise ModelError(
            f"{tally.failure} Every reply that arrived is saved; the next run asks for the rest."
        )
    if tally.over_budget:
        logger.warning("Some reflections wait. %s", tally.over_budget)
    notes = notes_by_part(home, buckets).values()
    return {
        "rows": sum(part["rows"] for part in notes),
        "written": counts["written"],
        "by_rules": counts["by_rules"],
        "calls": tally.calls,
        "cost_usd": tally.cost_usd,
        "waiting": sum(part["waiting"] for part in notes),
        "open_batches": len(batch_files(home)),
    }


def estimate_reflections(home: Home, *, upgrade: bool = False) -> Summary:
    """The calls owed for the stored returns, and their likely cost. Writes and sends nothing."""
    settings, under_way = home.settings.llm, in_open_batches(home)
    threshold = settings.batch_threshold
    calls, requests = 0, []
    for part in home.warehouse.table(DECISION_ENTRIES).parts() if writer_of(home) != RULES else []:
        rows = owed_in(home, part, EVERYTHING, upgrade, under_way)
        calls += rows.num_rows
        sample = rows.take(np.arange(0, rows.num_rows, max(rows.num_rows // _SAMPLED_PROMPTS, 1))).to_pylist()
        requests += [(request_for(home, row), rows.num_rows / len(sample)) for row in sample]
    by_batch = threshold is not None and calls >= threshold
    tariff = Tariff.of(settings, batch=by_batch)
    cost = sum(tariff.likely(request, _USUAL_OUTPUT_TOKENS) * weight for request, weight in requests)
    return {
        "calls": calls,
        "cost_usd": float(cost),
        "by_batch": by_batch,
        "budget_left_usd": Budget(home).left(),
    }


def waiting_reflections(home: Home) -> dict[str, str]:
    """Why each resolved decision that was left for Claude has no reflection yet."""
    under_way, last_stop = set(in_open_batches(home)), home.warehouse.load_state(_ASKING)
    if _over_budget(home):
        usual = "the daily budget is spent (llm.daily_budget_usd)"
    else:
        usual = last_stop.get("failure") or "the next run writes it"
    reasons = {}
    for part in _owing(home, BUCKETS, upgrade=False, given_up=True):
        plan = plan_part(home, part)
        ids = plan.rows["decision_id"].to_pylist()
        # Seen from a shell without the key, what waits for Claude is planned for the rules.
        for at in np.flatnonzero(plan.waiting | (plan.by_rules & ~plan.had_row)).tolist():
            causes = plan.failures.get(at, [])
            if ids[at] in under_way:
                reasons[ids[at]] = "in a batch that a later run collects"
            elif len(causes) >= TRIES:
                reasons[ids[at]] = f"Claude's reply failed twice: {causes[-1]}"
            else:
                reasons[ids[at]] = usual
    return reasons


def reflections_due(home: Home) -> Iterator[Due]:
    resolved, notes = returns_progress(home).resolved, notes_by_part(home, BUCKETS).values()
    if resolved > sum(part["rows"] + part["waiting"] + part["left_out"] for part in notes):
        yield Due("a run stopped before the reflections", resolved)
    if reason := _left_over(home):
        yield Due(reason)


def _left_over(home: Home) -> str | None:
    """Why a run could make progress now, if it could. Reads no table."""
    notes = notes_by_part(home, BUCKETS).values()
    if model_available(home):
        if batch_files(home):
            return "a batch is open"
        if _owing(home, BUCKETS, upgrade=False) and not _over_budget(home):
            return "reflections wait for Claude"
    elif home.settings.llm.provider == RULES and any(part["waiting"] for part in notes):
        return "reflections wait for the rules"
    return "a narrowed run left reflections out" if any(part["left_out"] for part in notes) else None


def _ask_claude(home: Home, scope: Scope, buckets: Sequence[int], upgrade: bool) -> Tally:
    # What is owed is read from the journals under this lock, so two runs never pay for one entry.
    with home.warehouse.lock(_ASKING):
        collected = collect_batches(home)
        if collected.failure:
            tally = Tally(failure=collected.failure)
        else:
            tally = ask_for_reflections(home, _owing(home, buckets, upgrade), scope, upgrade)
        stop = {
            "needed_usd": tally.over_budget and tally.over_budget.needed_usd,
            "failure": tally.failure and str(tally.failure),
        }
        home.warehouse.save_state(_ASKING, stop)
    tally.calls += collected.calls
    tally.cost_usd += collected.cost_usd
    return tally


def _owing(home: Home, buckets: Sequence[int], upgrade: bool, *, given_up: bool = False) -> list[str]:
    """The parts that held something to ask about when they were last refreshed."""

    def owes(notes: Summary) -> bool:
        if upgrade and notes["upgradable"]:
            return True
        if upgrade or given_up or not notes["given_up"] or tuple(notes["asker"]) != current_asker(home):
            return notes["waiting"] > 0
        return notes["waiting"] > notes["given_up"]

    return [part for part, notes in notes_by_part(home, buckets).items() if owes(notes)]


def _over_budget(home: Home) -> bool:
    """The last run stopped at the budget, and neither a new day nor a new setting has made room since."""
    needed = home.warehouse.load_state(_ASKING).get("needed_usd")
    return needed is not None and needed > Budget(home).left()


def _require_key(home: Home, upgrade: bool) -> None:
    if home.settings.llm.provider == "anthropic" and not api_key():
        raise InputError(f"llm.provider is anthropic, but {KEY_VARIABLE} is not set. Set it, or use auto.")
    if upgrade and not model_available(home):
        raise InputError(f"An upgrade needs Claude, but {_why_rules(home)}.")


def _why_rules(home: Home) -> str:
    if home.settings.llm.provider == RULES:
        return "llm.provider is rules"
    return "Claude is asked only about picks with a thesis" if api_key() else f"{KEY_VARIABLE} is not set"
