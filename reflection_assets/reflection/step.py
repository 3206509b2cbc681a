"""The reflections step, and what it can say about itself without running."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from reflection_assets.config.providers import AUTO, PROVIDERS, RULES
from reflection_assets.domain.wording import count
from reflection_assets.errors import InputError, ModelError
from reflection_assets.home import EVERYTHING, Home, Scope
from reflection_assets.llm.batches import batch_files, goes_by_batch
from reflection_assets.llm.budget import Budget, spent_total
from reflection_assets.llm.dispatch import Tally
from reflection_assets.llm.keys import read_variable
from reflection_assets.llm.messages import Tariff
from reflection_assets.llm.provider import model_available, model_label, offers_batches, why_no_model
from reflection_assets.outcomes.returns.progress import returns_progress
from reflection_assets.reflection.log_sync import sync_log
from reflection_assets.reflection.model.questions import in_open_batches, owed_in, request_for
from reflection_assets.reflection.model.replies import TRIES, current_asker
from reflection_assets.reflection.model.requests import ask_about, collect_batches
from reflection_assets.reflection.parts import PartCounts, reflection_counts, refresh_parts
from reflection_assets.reflection.plan import Stage, plan_part, writer_of
from reflection_assets.runner import Run
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.stamps import Due
from reflection_assets.storage.tables import Summary

logger = logging.getLogger(__name__)

_ASKING = "reflections-asking"  # names the lock of whoever pays, and the notes on why they last stopped
_USUAL_OUTPUT_TOKENS = 180
_SAMPLED_PROMPTS = 20  # of each part, for an estimate


@dataclass(frozen=True)
class _LastStop:
    """Why the last run that asked the model stopped early, if it did."""

    needed_usd: float | None = None  # for the call that the budget did not cover
    failure: str | None = None


def update_reflections(run: Run) -> Summary:
    """Give each resolved decision its reflection, and write the outcomes into the log.

    If the service fails, what it has answered is written first. The option `upgrade` also asks the model
    about rule-based rows, and about entries whose replies failed twice.
    """
    home, options = run.home, run.options
    counts = refresh_parts(run)
    if options.bucket is not None:  # only the whole step asks, so that a run keeps to one budget and one pace
        return {"written": counts["written"], "by_rules": counts["by_rules"]}
    tally = Tally()
    if options.call_model:
        _check_model(home, options.upgrade)
        _mention_unused_key(home)
    if options.call_model and model_available(home) and (batch_files(home) or _owing(home, options.upgrade)):
        try:
            tally = _ask_model(home, options.scope, options.upgrade)
        finally:
            counts += refresh_parts(run)
    sync_log(home)
    if counts["by_rules"]:
        only_theses = f"{model_label(home)} is asked only about picks with a thesis"
        cause = only_theses if model_available(home) else why_no_model(home)
        logger.info("Wrote %s by rule: %s.", count(counts["by_rules"], "reflection"), cause)
    if tally.failure:
        remedy = "Every reply that arrived is saved; the next run asks for the rest."
        raise ModelError(f"{tally.failure} {remedy}")
    if tally.over_budget:
        logger.warning("Some reflections wait. %s", tally.over_budget)
    parts = reflection_counts(home).values()
    return {
        "rows": sum(part.rows for part in parts),
        "written": counts["written"],
        "by_rules": counts["by_rules"],
        "calls": tally.calls,
        "cost_usd": tally.cost_usd,
        "waiting": sum(part.waiting for part in parts),
        "open_batches": len(batch_files(home)),
        "total_spend_usd": spent_total(home),
    }


def estimate_reflections(home: Home, *, upgrade: bool = False) -> Summary:
    """Return the calls owed for the stored returns, and their likely cost. This writes and sends nothing."""
    _mention_unused_key(home)
    under_way = in_open_batches(home)
    parts = [] if writer_of(home) == RULES else home.warehouse.table(DECISION_ENTRIES).parts()
    calls = 0
    samples = []  # each is a request, and the number of calls that it stands for
    for part in parts:
        owed = owed_in(home, part, EVERYTHING, upgrade, under_way)
        calls += len(owed)
        stride = max(len(owed) // _SAMPLED_PROMPTS, 1)
        sample = owed.take(np.arange(0, len(owed), stride)).to_pylist()
        samples += [(request_for(home, call), len(owed) / len(sample)) for call in sample]
    by_batch = goes_by_batch(home, calls)
    tariff = Tariff.of(home.settings.llm, batch=by_batch)
    cost = sum((tariff.likely(request, _USUAL_OUTPUT_TOKENS) * weight for request, weight in samples), 0.0)
    return {"calls": calls, "cost_usd": cost, "by_batch": by_batch, "budget_left_usd": Budget(home).left()}


def waiting_reflections(home: Home) -> dict[str, str]:
    """Return why each resolved decision that was left for the model has no reflection yet, by decision id."""
    under_way = set(in_open_batches(home))
    if _over_budget(home):
        usual = "the daily budget is spent (llm.daily_budget_usd)"
    else:
        usual = home.warehouse.state(_ASKING, _LastStop).load().failure or "the next run writes it"
    reasons = {}
    for part in [part for part, counts in reflection_counts(home).items() if counts.waiting]:
        plan = plan_part(home, part)
        # Seen from a shell without the key, what waits for the model is planned for the rules.
        waiting = plan.at(Stage.WAITING | Stage.GIVEN_UP) | (plan.at(Stage.RULE_BASED) & ~plan.had_row)
        for decision_id in plan.calls["decision_id"].filter(waiting).to_pylist():
            causes = plan.failures.get(decision_id, [])
            if decision_id in under_way:
                reasons[decision_id] = "in a batch that a later run collects"
            elif len(causes) >= TRIES:
                reasons[decision_id] = f"{model_label(home)}'s reply failed twice: {causes[-1]}"
            else:
                reasons[decision_id] = usual
    return reasons


def reflections_due(home: Home) -> Iterator[Due]:
    """Yield the reasons why a run could make progress now. No table is read."""
    resolved = returns_progress(home).resolved
    parts = reflection_counts(home).values()
    if resolved > sum(part.rows + part.waiting + part.left_out for part in parts):
        yield Due("a run stopped before the reflections", resolved)
    if model_available(home) and batch_files(home) and offers_batches(home):
        yield Due("a batch is open")
    elif model_available(home) and _owing(home, upgrade=False) and not _over_budget(home):
        yield Due(f"reflections wait for {model_label(home)}")
    elif home.settings.llm.provider == RULES and any(part.waiting for part in parts):
        yield Due("reflections wait for the rules")
    elif any(part.left_out for part in parts):
        yield Due("a narrowed run left reflections out")


def _check_model(home: Home, upgrade: bool) -> None:
    """Refuse a run that insists on a model and has none, and warn of a batch that it must leave open."""
    provider = home.settings.llm.provider
    if model_available(home):
        cause = None if offers_batches(home) else f"{model_label(home)} has no batches"
    elif provider not in (AUTO, RULES):
        raise InputError(f"llm.provider is {provider}, but {why_no_model(home)}. Set it, or use {RULES}.")
    elif upgrade:
        raise InputError(f"An upgrade needs {model_label(home)}, but {why_no_model(home)}.")
    else:
        cause = why_no_model(home)
    if cause and batch_files(home):
        logger.warning("A batch that is paid for cannot be collected: %s.", cause)


def _mention_unused_key(home: Home) -> None:
    """Tell a user who has set a key that a home which names no provider does not use it."""
    unused = [(name, one.key_variable) for name, one in PROVIDERS.items() if read_variable(one.key_variable)]
    if unused and home.settings.llm.provider == RULES:
        name, variable = unused[0]
        logger.info("%s is set, but no model is asked. `init --llm %s` turns one on.", variable, name)


def _ask_model(home: Home, scope: Scope, upgrade: bool) -> Tally:
    """Collect the batches that have ended, ask for what is still owed, and note why that stopped."""
    # What is owed is read from the journals under this lock, so two runs never pay for one entry.
    with home.warehouse.lock(_ASKING):
        tally = collect_batches(home)
        if not tally.failure:
            asked = ask_about(home, _owing(home, upgrade), scope, upgrade)
            tally = replace(asked, calls=asked.calls + tally.calls, cost_usd=asked.cost_usd + tally.cost_usd)
        needed_usd = tally.over_budget.needed_usd if tally.over_budget else None
        failure = str(tally.failure) if tally.failure else None
        home.warehouse.state(_ASKING, _LastStop).save(_LastStop(needed_usd, failure))
    return tally


def _owing(home: Home, upgrade: bool) -> list[str]:
    """Return the parts that held something to ask the model about when they were last written."""

    def owes(counts: PartCounts) -> bool:
        if upgrade:
            return counts.waiting + counts.upgradable > 0
        # Another model or prompt may try again what this one gave up on.
        if counts.given_up and counts.asker == current_asker(home):
            return counts.waiting > counts.given_up
        return counts.waiting > 0

    return [part for part, counts in reflection_counts(home).items() if owes(counts)]


def _over_budget(home: Home) -> bool:
    """Return whether the last run stopped at the budget, and no new day or setting has made room since."""
    needed_usd = home.warehouse.state(_ASKING, _LastStop).load().needed_usd
    return needed_usd is not None and needed_usd > Budget(home).left()
