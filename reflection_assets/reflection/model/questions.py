"""Builds the requests for the reflections that the model still owes, newest decision first."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any

import pyarrow as pa

from reflection_assets.decisions.lookup import in_scope
from reflection_assets.domain.instruments import put_signs
from reflection_assets.domain.setups import SETUPS, setup_code
from reflection_assets.domain.terms import Regime
from reflection_assets.domain.wording import held_for, money, percent, shorten
from reflection_assets.errors import InputError
from reflection_assets.home import Home, Scope
from reflection_assets.llm.batches import subjects_in_open_batches
from reflection_assets.llm.messages import MORE_ROOM, Request
from reflection_assets.llm.prompts import as_data, render_prompt
from reflection_assets.reflection.by_rule import HITS, is_early_reading
from reflection_assets.reflection.model.replies import PROMPT, TRIES, current_asker, reply_key
from reflection_assets.reflection.model.validation import CUT_OFF, reply_schema
from reflection_assets.reflection.plan import Stage, among, plan_part
from reflection_assets.storage.schemas.spec import TEXT
from reflection_assets.storage.tables import year_of

Row = Mapping[str, Any]  # of `owed_in`
_MAX_TOKENS = 700
_ROWS_AT_A_TIME = 256
_TRADE_PROMPT = "trade_reflection"  # for results with a P&L or without an alpha


def in_open_batches(home: Home) -> list[str]:
    """Return the ids of the decisions that a batch is asking about."""
    return [subject["decision_id"] for subject in subjects_in_open_batches(home)]


def owed_in(home: Home, part: str, scope: Scope, upgrade: bool, under_way: list[str]) -> pa.Table:
    """Return the part's calls to ask about, with the columns `part` and `failures`, the causes so far.

    `under_way` are the ids of the decisions that are being asked about already.
    """
    plan = plan_part(home, part)
    stages = Stage.WAITING | Stage.GIVEN_UP | Stage.UPGRADABLE if upgrade else Stage.WAITING
    calls = plan.calls.filter(plan.at(stages) & in_scope(plan.calls, scope) & ~among(plan.calls, under_way))
    failures = [plan.failures.get(decision_id, []) for decision_id in calls["decision_id"].to_pylist()]
    calls = calls.append_column("failures", pa.array(failures, pa.list_(TEXT)))
    calls = calls.append_column("is_early", pa.array(is_early_reading(calls)))
    return calls.append_column("part", pa.repeat(part, len(calls)))


def owed_rows(home: Home, parts: Iterable[str], scope: Scope, upgrade: bool) -> Iterator[Row]:
    """Yield the calls to ask about, newest first.

    They are read a year at a time, since the budget usually ends long before a backfill does.
    """
    under_way = in_open_batches(home)
    for _, of_year in groupby(sorted(parts, key=year_of, reverse=True), year_of):
        calls = pa.concat_tables([owed_in(home, part, scope, upgrade, under_way) for part in of_year])
        newest_first = calls.sort_by([("date", "descending"), ("decision_id", "ascending")])
        for some in newest_first.to_batches(_ROWS_AT_A_TIME):
            yield from some.to_pylist()


def request_for(home: Home, call: Row) -> Request:
    """Return the request for a call's reflection. After a failure, it tells the model the cause.

    Its subject holds what is needed to check and save the reply. The journal of an open batch keeps that, so
    its keys are frozen.
    """
    model, prompt_hash = current_asker(home)
    failures = call["failures"]
    subject = {
        **{name: call[name] for name in ("part", "decision_id", "ticker", "raw_return")},
        "alpha": call["cited_alpha"],
        "reply_key": reply_key(call),
        "author": model,
        "prompt_hash": prompt_hash,
        "tries_left": TRIES - len(failures) % TRIES,  # an upgrade starts a new round of tries
        "like_for_like": True,  # from release 0.3 on: see `earlier_keys`
    }
    prompt = _prompt(home, call)
    # A team's own prompt file may ask for the reflection in one piece.
    in_parts = "`result`" in prompt.partition("<data>")[0] + prompt.rpartition("</data>")[2]
    schema = reply_schema("return" if call["cited_alpha"] is None else "alpha", in_parts=in_parts)
    request = Request(prompt, _MAX_TOKENS, schema, subject)
    return _corrected(request, failures[-1]) if failures else request


def second_try(request: Request, cause: str) -> Request | None:
    """Return the request that follows a failed one, or None if that was the last try."""
    tries_left = request.subject["tries_left"] - 1
    if not tries_left:
        return None
    return replace(_corrected(request, cause), subject={**request.subject, "tries_left": tries_left})


def _corrected(request: Request, cause: str) -> Request:
    """Return the request with more room if its reply was cut off, and else with the cause of its failure."""
    if cause == CUT_OFF:
        return replace(request, max_tokens=_MAX_TOKENS * MORE_ROOM)
    return replace(request, prompt=f"{request.prompt}\n\nAn earlier reply was refused: {cause}.")


def _prompt(home: Home, call: Row) -> str:
    """Fill in the prompt file for a call. Raises `InputError` if it omits the figure to be cited."""
    setup = SETUPS[setup_code(call["rsi"], call["trend"])]
    thesis = shorten(call["text"].strip(), home.settings.llm.max_thesis_chars)
    alpha = "" if call["cited_alpha"] is None else percent(call["cited_alpha"])
    pnl = "" if call["pnl"] is None else money(call["pnl"], call["currency"])
    name = _TRADE_PROMPT if pnl or not alpha else PROMPT
    prompt = render_prompt(
        home,
        name,
        ticker=call["ticker"],
        date=call["date"].isoformat(),
        rating=call["rating"],
        raw_return=percent(call["raw_return"]),
        alpha=alpha,
        pnl=pnl,
        r_multiple="" if call["r_multiple"] is None else f"{call['r_multiple']:+.1f}R",
        held=held_for(call["holding_days"]),
        benchmark=call["benchmark"],
        holding_days=call["holding_days"],
        won=call["won"],
        early=call["is_early"],
        setup=setup.describe(call["regime"] or Regime.UNKNOWN),
        first_hit=HITS.get(call["first_hit"], ""),
        thesis=as_data(thesis) if thesis else "",
        language="Chinese" if home.settings.review_agent.language == "zh" else "English",
    )
    variable, figure = ("alpha", alpha) if alpha else ("raw_return", percent(call["raw_return"]))
    if figure not in prompt:
        placeholder = "{{ " + variable + " }}"
        raise InputError(f"prompts/{name}.md must show {placeholder}: a reply that omits it is refused.")
    return prompt + _early_note(call, prompt) + _contract_note(call) + _warning(call)


def _early_note(call: Row, prompt: str) -> str:
    """Return the section that calls a result an early reading, unless the prompt file has said so itself."""
    if not call["is_early"] or "early reading" in prompt:
        return ""
    return (
        "\n\n## An early reading\n\nThe thesis states a much longer horizon than these sessions. Call "
        "the result an early reading, and do not call the thesis right or wrong."
    )


def _contract_note(call: Row) -> str:
    """Return the section of the prompt that explains a trade in an option or a future, or an empty text."""
    if call["instrument"] is None:
        return ""
    is_put = put_signs(pa.array([call["instrument"]]))[0] < 0
    turned = " For a put its sign is turned round, so a figure below 0 favours a Sell." if is_put else ""
    return (
        "\n\n## A contract\n\nThis trade was in the option or future that the data tags name. The return "
        f"is that of the contract's price, and not the stock's.{turned}\n\n{as_data(call['instrument'])}"
    )


def _warning(call: Row) -> str:
    """Return the section of the prompt that names the finding that had warned of the call, or an empty text.

    It follows the prompt file, so that a home's own copy of that file needs no edit.
    """
    if call["finding_kind"] != "avoid":
        return ""
    return (
        f"\n\n## A known mistake\n\nBefore this call was made, finding {call['finding_id']} had warned "
        "against calls like it. Say so in the reflection, and give that id. The data tags hold the kind of "
        f"call that it warned against.\n\n{as_data(call['finding_subject'])}"
    )
