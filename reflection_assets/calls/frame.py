"""The frame of calls: one row per decision, pending ones included. All analysis groups and joins this frame.

Instants are whole seconds since 1970, and whatever is not known is null. The columns are:

    decision_id, date, ticker, instrument, account, prompt_version, rating, conviction, target
                    As they were stated. An account or a version that was not stated is empty.
    company         The ticker that its company has last, which differs only after a rename.
    source          The source's one name, whichever spelling or alias was typed.
    picker          A number that stands for the source together with the account.
    direction       1 for a long call, -1 for a short one, and 0 for Hold and REVIEW.
    decided_at      The decision's time, or else 00:00 UTC of its date.
    clock           The seconds from midnight at its exchange to its time.
    size, entry, multiplier, fees, stated_currency, stake
                    The position. Its `stake` is what it was worth at the entry.
    regime, rsi, trend, beta
                    The market as it was known at the decision.
    is_trade, reason, due_at
                    Whether real fills measure it, why it is pending, and when its window closes.
    move            A number that picks with one ticker, date and side share. A trade has one of its own.
    has_copies      Whether another call may share the move. Only these need to be compared.

The result, which is null while a decision is pending:

    known_at, holding_days, raw_return, alpha, alpha_known_at, benchmark_return, pnl, currency, fees_known,
    target_reached, sessions_to_target, and the extra horizons, such as alpha_21d
                    As in `realized_returns`.
    closed_on       The day on which the result became known.
    won             Whether a long or short call won. A call that has this is called *scored*.
    signed_alpha    A scored call's alpha in its direction, so that it is positive where a short did well.
    result          A scored trade's return after fees, or a pick's signed alpha. A pick has its signed return
                    instead where it has no alpha, or where `win_measure` says so.
    gain, unit      The P&L and its currency, or else the `result` with the unit `alpha` or `return`. Only
                    gains in one unit may be added up.

A row holds its result whenever that became known. To avoid look-ahead, use `as_of` or filter on `known_at`.
Other stored columns, such as the thesis, are added with `with_stored`.

Only Polars' eager operations are used on it. Its lazy engine adds floats in another order on each run.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import polars as pl
import polars.selectors as cs
from polars import col

from reflection_assets.calls.forks import refuse_fork
from reflection_assets.calls.sources import source_names
from reflection_assets.calls.stored import read_calls
from reflection_assets.domain.clock import DAY, NEVER
from reflection_assets.domain.exchanges import exchange_of
from reflection_assets.domain.instruments import OPTION_NAME, PUT_NAME
from reflection_assets.domain.ratings import DIRECTIONS, RATINGS, REVIEW
from reflection_assets.domain.terms import ALPHA, REGIMES, RETURN, Regime
from reflection_assets.home import Home
from reflection_assets.reference.actions import actions_of
from reflection_assets.runner import Run
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import AT_EACH_HORIZON, MARKET_CONTEXTS, REALIZED_RETURNS
from reflection_assets.storage.watch import kept_until_changed

STATED_COLUMNS = [
    *("decision_id", "date", "time", "ticker", "instrument", "source", "account", "prompt_version", "rating"),
    *("conviction", "target", "size", "entry", "multiplier", "fees"),
]
_MARKET = ["regime", "rsi", "trend", "beta"]
_PROGRESS = ["is_trade", "reason", "due_at"]
_MEASURED = [
    *("known_at", "holding_days", "raw_return", "alpha", "alpha_known_at", "benchmark_return", "won"),
    *("pnl", "currency", "fees_known", "target_reached", "sessions_to_target"),
]
_OF_THE_RESULT = [*_MEASURED, "closed_on", "signed_alpha", "result", "gain", "unit"]
_NAMES = ["ticker", "instrument", "source", "account", "prompt_version"]
FRAME_TABLES = (DECISION_ENTRIES, REALIZED_RETURNS, MARKET_CONTEXTS)

AFTER_FEES = "after fees"
IS_SCORED = col("won").is_not_null()
IS_OPTION = col("instrument").cast(pl.String).str.contains(OPTION_NAME).fill_null(False)
_IS_PUT = col("instrument").cast(pl.String).str.contains(PUT_NAME)
# 1 for what was bought, and -1 for what was sold. A bought put is a short call.
HELD_SIDE = pl.when(_IS_PUT).then(-col("direction")).otherwise("direction")
PICKER = pl.struct(col("source", "account").cast(pl.String)).hash()
# A trade that has its exit is closed from then on, even if it is held back and has no result.
CLOSES_AT = pl.min_horizontal("known_at", pl.when("is_trade").then("due_at"), NEVER)
HAS_COPIES = col("move").is_duplicated()
_RATING = pl.Enum([*RATINGS, REVIEW])


def stored_columns(home: Home) -> list[str]:
    """Return the stored columns that the frame is made from."""
    horizons = home.settings.returns.extra_horizons
    at_horizons = [f"{name}_{days}d" for days in horizons for name in AT_EACH_HORIZON]
    return [*STATED_COLUMNS, "stated_currency", *_MARKET, *_PROGRESS, *_MEASURED, *at_horizons]


def frame_version(home: Home) -> object:
    """Return something that changes whenever the home's frame of calls would."""
    refuse_fork()  # a forked child inherits the kept frame, and so would never read one
    return [home.warehouse.table(spec).versions() for spec in FRAME_TABLES], home.settings, actions_of(home)


def read_frame(home: Home, parts: Sequence[str] | None = None) -> pl.DataFrame:
    """Read the frame of some parts, or of all. `load_calls` does the same for all, and keeps it."""
    return as_frame(home, read_calls(home, stored_columns(home), parts))


load_calls = kept_until_changed(frame_version, read_frame)  # the steps of a run share one frame


def as_frame(home: Home, stored: pl.DataFrame, known_sources: Iterable[str] = ()) -> pl.DataFrame:
    """Make the frame from `stored_columns`. A source is named as in `known_sources` if it is one of them."""
    decisions = with_decision_columns(home, stored, known_sources)
    return _with_result_columns(decisions, home.settings.review_agent.win_measure).rechunk()


def with_decision_columns(home: Home, stored: pl.DataFrame, known_sources: Iterable[str]) -> pl.DataFrame:
    """Derive the columns that a decision has before any result, as a draft does."""
    aliases = home.settings.imports.aliases
    last_names = {ticker: names[-1] for ticker, names in actions_of(home).companies.items()}
    spellings = Counter(dict(stored["source"].value_counts().sort("source").iter_rows()))
    names = source_names([*known_sources, *(name for name, _ in spellings.most_common())], aliases)
    respelled = {typed: name for typed, name in names.items() if typed != name}
    decisions = stored.with_columns(
        col("source").replace(respelled),
        col("account", "prompt_version").fill_null(""),
        col("rating").cast(_RATING),
        decided_at=pl.coalesce(col("time").dt.epoch("s"), col("date").dt.epoch("s")),
        clock=_clock(stored),
        stake=col("size") * col("entry") * col("multiplier").fill_null(1),
    )
    direction = col("rating").replace_strict(DIRECTIONS, default=0, return_dtype=pl.Int8)
    decisions = decisions.drop("time")
    renamed = col("ticker").cast(pl.String).replace(last_names).cast(pl.Categorical)
    decisions = decisions.with_columns(col(_NAMES).cast(pl.Categorical), picker=PICKER, direction=direction)
    return decisions.with_columns(company=renamed if last_names else col("ticker"))


def _clock(stored: pl.DataFrame) -> pl.Expr:
    """Return the seconds from midnight to each call's `time`, in the time zone of its exchange."""
    tickers_in = defaultdict(list)
    for ticker in stored["ticker"].filter(stored["time"].is_not_null()).unique():
        tickers_in[exchange_of(ticker).timezone].append(ticker)
    clock = pl.lit(None, pl.Int64)
    for zone, tickers in tickers_in.items():
        local = col("time").dt.convert_time_zone(zone).dt.replace_time_zone(None)
        clock = pl.when(col("ticker").is_in(tickers)).then(local.dt.epoch("s") % DAY).otherwise(clock)
    return clock


def _with_result_columns(decisions: pl.DataFrame, win_measure: str) -> pl.DataFrame:
    """Derive the other columns of the frame."""
    calls = decisions.with_columns(
        col("known_at", "alpha_known_at", "due_at").dt.epoch("s"),
        col("reason", "currency", "stated_currency").cast(pl.Categorical),
        col("regime").fill_null(Regime.UNKNOWN.value).cast(pl.Enum(REGIMES)),
        col("is_trade").fill_null(False),
        won=pl.when(col("direction") != 0).then("won"),
    )
    is_by_alpha = ~col("is_trade") & col("alpha").is_not_null() & (win_measure == ALPHA)
    measured = pl.when(is_by_alpha).then("alpha").otherwise("raw_return")
    signed = pl.when(IS_SCORED).then(col("direction") * measured)
    measure = pl.when(is_by_alpha).then(as_name(ALPHA)).otherwise(as_name(RETURN))
    has_pnl = col("pnl").is_not_null()
    closed_on = pl.max_horizontal(day_ended_by("known_at"), "date")
    of_a_pick = pl.struct(col("ticker").cast(pl.String), "date", "direction").hash()
    calls = calls.with_columns(move=pl.when("is_trade").then(col("decision_id").hash()).otherwise(of_a_pick))
    return calls.with_columns(
        has_copies=HAS_COPIES,
        closed_on=pl.when(col("known_at").is_not_null()).then(closed_on),
        signed_alpha=pl.when(IS_SCORED).then(col("alpha") * col("direction")),
        result=pl.when(has_pnl).then((col("pnl") / col("stake")).fill_nan(None)).otherwise(signed),
        gain=pl.coalesce("pnl", signed),
        unit=pl.when(has_pnl).then("currency").when(IS_SCORED).then(measure),
    )


def as_name(text: str) -> pl.Expr:
    """Return a constant of the type that the frame's names and units have."""
    return pl.lit(text, pl.Categorical)


def day_ended_by(instant: str) -> pl.Expr:
    """Return the UTC day of the instants in a column. Midnight belongs to the day that it ends."""
    return ((col(instant) - 1) // DAY).cast(pl.Date)


def row_hashes(columns: Sequence[str]) -> pl.Expr:
    """Hash these columns of each row into the column `hash`. A sum of hashes is a digest that ignores order.

    Each has 40 bits, which leaves a sum room to grow.
    """
    chosen = cs.by_name(columns)
    names = chosen & cs.categorical()  # their codes differ from one process to the next
    return (pl.struct(chosen - names, names.cast(pl.String)).hash() % 2**40).alias("hash")


def as_of(calls: pl.DataFrame, moment: int) -> pl.DataFrame:
    """Return the calls as they stood at a moment: later decisions are gone, and later results are pending.

    The extra horizons are left as they are, since a home measures those only up to its own clock.
    """
    is_later = pl.max_horizontal("decided_at", "known_at", "alpha_known_at") > moment
    if not calls.select(is_later.any()).item():
        return calls
    made = calls.filter(col("decided_at") <= moment)
    made = made.with_columns(pl.when(col("known_at") <= moment).then(col(_OF_THE_RESULT)))
    alpha_is_known = col("alpha_known_at").fill_null(0) <= moment
    return made.with_columns(pl.when(alpha_is_known).then(col("alpha", "signed_alpha", "benchmark_return")))


def calls_now(run: Run) -> pl.DataFrame:
    """Return the home's calls as of a run's clock, and tell the run for how long they stay the same."""
    calls = load_calls(run.home)
    instants = pl.concat([calls["decided_at"], calls["known_at"], calls["alpha_known_at"]])
    changes = instants.drop_nulls().to_numpy()
    run.holds_since = int(changes.max(initial=0, where=changes <= run.now))
    run.holds_until = int(changes.min(initial=NEVER, where=changes > run.now))
    return as_of(calls, run.now)


def is_evidence(calls: pl.DataFrame) -> pl.Series:
    """Flag one closed call of each `move`, since many analysts with the same call are one piece of evidence.

    It is the first whose result was known, so that no later one unseats it. REVIEW never counts.
    """
    is_closed = col("known_at").is_not_null() & (col("rating") != REVIEW)
    numbered = calls.select("move", "known_at", "rating", "has_copies").with_row_index()
    copies = numbered.filter("has_copies", is_closed)
    later = copies.sort("known_at", maintain_order=True).filter(~col("move").is_first_distinct())
    return calls.select(is_closed).to_series().scatter(later["index"].sort(), False)


def fee_words(fees_known: pl.Series) -> str:
    """Say what a total of trades is after, from their column `fees_known`."""
    if fees_known.all():
        return AFTER_FEES
    return "after the fees that are known" if fees_known.any() else "before fees"
