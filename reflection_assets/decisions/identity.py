"""Gives an imported trade the id under which it is stored, where that is not the one of its own key."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.columns import are_same, has, overwritten
from reflection_assets.decisions.lookup import rows_of_decisions
from reflection_assets.decisions.merge import same_content
from reflection_assets.decisions.withdrawals import is_withdrawn, withdrawn_from
from reflection_assets.domain.keys import decision_ids, key_of_prompt, plain_ids
from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.home import Home
from reflection_assets.storage.arrays import (
    align,
    codes_in,
    factorize,
    flags,
    integers,
    is_among,
    labels,
    with_column,
)
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES


def settle_ids(stored: pa.Table, incoming: pa.Table) -> pa.Table:
    """Return the incoming rows, where each trade that needs no key of its own has the plain id.

    That is a trade with no id and no size, while it is the only one of its day. The plain id is
    `date:ticker`, and the trade is found there again by its time and entry.
    """
    has_key = flags(pc.not_equal(incoming["trade_key"], ""))
    if not has_key.any():
        return incoming
    plain = plain_ids(incoming)
    holder = align(stored, plain)
    is_held = has(holder, "entry") & are_same(holder, incoming, "entry", "time", "account")

    days = pa.table({"decision_id": plain, "own": incoming["decision_id"]}).group_by("decision_id")
    keys_per_day = days.aggregate([("own", "count_distinct")])
    is_alone = integers(align(keys_per_day, plain)["own_count_distinct"]) == 1
    is_free = ~flags(pc.is_in(plain, plain_ids(stored.combine_chunks()))) if len(stored) else True

    may_go_plain = has_key & ~is_among(incoming, stored) & ~has(incoming, "trade_id")
    goes_plain = may_go_plain & (is_held | (is_alone & is_free & ~has(incoming, "size")))
    incoming = with_column(incoming, "trade_key", pc.if_else(goes_plain, "", incoming["trade_key"]))
    return with_column(incoming, "decision_id", decision_ids(incoming))


def with_prompt_keys(home: Home, incoming: pa.Table) -> pa.Table:
    """Return the imported rows, where a pick has a key of its own if its id is another prompt version's.

    The first version keeps the plain id. A stored pick without a version is the same pick if it has the same
    content, and comes from the same file or has a thesis.
    """
    is_versioned = flags(pc.equal(incoming["trade_key"], "")) & has(incoming, "prompt_version")
    if not is_versioned.any():
        return incoming
    table = home.warehouse.table(DECISION_ENTRIES)
    ids = incoming["decision_id"].combine_chunks()
    holder = align(rows_of_decisions(table, incoming.filter(is_versioned)), ids)
    is_held = has(holder, "decision_id")
    first_in_file = incoming["prompt_version"].take(pc.index_in(ids, ids))
    first_version = pc.if_else(is_held, holder["prompt_version"], first_in_file).fill_null("")
    is_other = flags(pc.not_equal(incoming["prompt_version"], first_version))
    is_first_in_file = flags(pc.equal(incoming["prompt_version"], first_in_file))
    is_recognised = are_same(holder, incoming, "origin_file") | flags(pc.not_equal(holder["text"], ""))
    gains_version = is_held & ~has(holder, "prompt_version") & is_first_in_file & is_recognised
    gains_version &= same_content(holder, incoming)

    codes, versions = factorize(incoming["prompt_version"].fill_null(""))
    keyed = with_column(incoming, "trade_key", labels(codes, list(map(key_of_prompt, versions))))
    keyed = with_column(keyed, "decision_id", decision_ids(keyed))
    has_its_key = is_among(keyed, rows_of_decisions(table, keyed.filter(is_versioned), ["decision_id"]))
    needs_key = is_versioned & ((is_other & ~gains_version) | has_its_key)
    return overwritten(incoming, keyed, ["trade_key", "decision_id"], where=needs_key)


def as_first_stored(home: Home, label: str, rows: pa.Table, read_again: Callable[[], pa.Table]) -> pa.Table:
    """Return a file's rows, with those that format 1 stored or removed as it read them: not as trades.

    `read_again` gives that reading. It is called only if the home has such rows.
    """
    newer = rows.filter((pc.field("trade_key") != "") | pc.field("exit_time").is_valid())
    if not len(newer):
        return rows
    plain = with_column(newer, "decision_id", plain_ids(newer))
    stored = rows_of_decisions(home.warehouse.table(DECISION_ENTRIES), plain)
    stored = stored.filter(stored["trade_key"].is_null())
    withdrawn = [decision_id for decision_id, _ in withdrawn_from(home, label)]
    if not len(stored) and (codes_in(plain["decision_id"], withdrawn) < 0).all():
        return rows
    first = read_again()
    was_taken = same_content(align(stored, first["decision_id"]), first) | is_withdrawn(home, label, first)
    first = first.filter(was_taken)
    ids = first["decision_id"].combine_chunks()
    first = first.filter(integers(pc.index_in(ids, ids)) == np.arange(len(ids)))  # it kept one row a key
    others = rows.filter(pc.invert(pc.is_in(rows["origin_row"], first["origin_row"].combine_chunks())))
    return pa.concat_tables([first, others])


def without_respelled(home: Home, rows: pa.Table) -> pa.Table:
    """Drop the rows that format 1 stored under a ticker that is spelled otherwise now, such as EURUSD."""
    if not len(rows) or not pc.any(pc.match_substring_regex(rows["ticker"].unique(), r"[=^-]")).as_py():
        return rows
    names = ["ticker", "date", "source"]
    stored = home.warehouse.table(DECISION_ENTRIES).read([*names, "trade_key"])
    stored = stored.filter(stored["trade_key"].is_null())
    now = {old: normalize_ticker(old) for old in stored["ticker"].unique().to_pylist()}
    outdated = stored.filter(codes_in(stored["ticker"], [old for old in now if now[old] != old]) >= 0)
    known = {(now[row["ticker"]], row["date"], row["source"]) for row in outdated.to_pylist()}
    if not known:
        return rows
    return rows.filter([tuple(row.values()) not in known for row in rows.select(names).to_pylist()])
