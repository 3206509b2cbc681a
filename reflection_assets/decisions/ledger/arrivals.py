"""Sets the fills of a file against the stored ones: each is new, known, or a correction."""

from collections import Counter
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.columns import holds
from reflection_assets.decisions.ledger import matches
from reflection_assets.decisions.ledger.enrichment import enriched
from reflection_assets.decisions.ledger.round_trips import IDENTITY, differs_from_last
from reflection_assets.decisions.ledger.terms import Effect
from reflection_assets.decisions.merge import Merged
from reflection_assets.storage.arrays import with_column
from reflection_assets.storage.schemas.spec import TEXT


def arrive(stored: pa.Table, incoming: pa.Table, *, replace: bool) -> Merged:
    """Merge a file's fills into those of one bucket, so that each is held once.

    A correction wins with `replace`, if only the time zone changed, or over a fill that was held back. The
    merged fills have the further column `is_in_file`, which flags those that this file lists.
    """
    stored, incoming = _less_mended(stored, incoming), _less_mended(incoming, stored)
    both = pa.concat_tables([stored, incoming])
    twin_of = _equal_twins(both, len(stored))  # for each stored fill, the place of its twin in `both`, or -1
    is_new = np.arange(len(both)) >= len(stored)
    is_new[twin_of[twin_of >= 0]] = False
    pairing = matches.unpaired_fills(both, np.flatnonzero(twin_of < 0), np.flatnonzero(is_new))
    for old, new in matches.near_twins(pairing):
        twin_of[old["place"]] = new["place"]
        is_new[new["place"]] = False

    is_new[[fill["place"] for fill in matches.orders_and_executions(pairing)]] = False
    heir_of = {}  # the stored fill whose place each new one takes
    for old, new in matches.parts_and_wholes(pairing):
        if old["size"] < new["size"]:
            heir_of[new["place"]] = old["place"]
        else:
            is_new[new["place"]] = False
    conflicts, displaced = {}, {}
    for old, new, differs_in in matches.corrections(pairing, files_overlap=bool((twin_of >= 0).any())):
        if replace or differs_in == "time" or old["held_back"]:
            displaced[old["place"]] = differs_in
            heir_of[new["place"]] = old["place"]
        else:
            conflicts[new["place"]] = differs_in
    is_new[list(conflicts)] = False

    has_twin = twin_of >= 0
    known = enriched(stored.filter(has_twin), both.take(twin_of[has_twin]), replace=replace)
    untouched = stored.filter(~has_twin & ~np.isin(np.arange(len(stored)), list(heir_of.values())))
    new_places = np.flatnonzero(is_new)
    arrived = both.take(new_places)
    if heir_of:
        heirs = pa.array([heir_of.get(place) for place in new_places.tolist()], pa.int64())
        for name in ("trade_key", "removed", "closes"):
            arrived = with_column(arrived, name, pc.coalesce(both[name].take(heirs), arrived[name]))
    fills = pa.concat_tables([untouched, known, arrived])
    fills = fills.append_column("is_in_file", pa.array(np.arange(len(fills)) >= len(untouched)))
    added = int((~is_unreadable(arrived)).sum())
    return Merged(fills, added, _losers(both, conflicts), _losers(both, displaced))


def is_unreadable(fills: pa.Table) -> np.ndarray:
    """Flag the stand-ins: the fills that mark where a row of a ledger could not be read."""
    return holds(fills, "effect", Effect.UNREADABLE)


def _less_mended(fills: pa.Table, others: pa.Table) -> pa.Table:
    """Drop the stand-in of an unreadable row, if the others have a fill for it.

    That is a further fill of its book: on its day, or in its row if that row had no date.
    """
    stand_ins = np.flatnonzero(is_unreadable(fills))
    if not len(stand_ins):
        return fills
    names = ["ticker", "instrument", "date", "origin_row"]
    own, theirs = (side.filter(~is_unreadable(side)).select(names).to_pylist() for side in (fills, others))

    day_of = itemgetter("ticker", "instrument", "date")
    further = Counter(map(day_of, theirs)) - Counter(map(day_of, own))
    by_row = {(*day_of(fill)[:2], fill["origin_row"]): day_of(fill) for fill in theirs}
    is_kept = np.ones(len(fills), bool)
    for place, stand_in in zip(stand_ins, fills.select(names).take(stand_ins).to_pylist(), strict=True):
        day = day_of(stand_in)
        if not further[day] and not fills["time"][place].is_valid:
            day = by_row.get((*day[:2], stand_in["origin_row"]), day)
        if further[day]:
            further[day] -= 1
            is_kept[place] = False
    return fills.filter(is_kept)


def _equal_twins(both: pa.Table, stored: int) -> np.ndarray:
    """Pair the fills that are equal in all. Equal rows of one file are so many fills."""
    twin_of = np.full(stored, -1)
    if not stored:
        return twin_of
    # Each group has its stored fills first, and both sides in the same order.
    sides = both.append_column("is_incoming", pa.array(np.arange(len(both)) >= stored))
    keys = [(name, "ascending") for name in (*IDENTITY, "is_incoming", "fees", "text", "extra")]
    order = pc.sort_indices(sides, keys).to_numpy().astype(int)
    group = np.cumsum(differs_from_last(both.select(IDENTITY).take(order))) - 1
    is_stored = order < stored
    partner = np.arange(len(order)) + np.bincount(group, is_stored).astype(int)[group]
    has_partner = is_stored & (partner < len(order))
    has_partner[has_partner] = group[partner[has_partner]] == group[has_partner]
    twin_of[order[has_partner]] = order[partner[has_partner]]
    return twin_of


def _losers(both: pa.Table, differs_in: dict[int, str]) -> pa.Table:
    """Return the fills at these places, with what each differs in from the fill that it lost to."""
    rows = both.take(pa.array(list(differs_in), pa.int64()))
    return rows.append_column("differs_in", pa.array(list(differs_in.values()), TEXT))
