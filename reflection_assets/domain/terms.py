"""The closed lists of words that tables hold."""

from enum import StrEnum


class Regime(StrEnum):
    """The state of the market when a decision was made."""

    TRENDING = "trending"
    RANGING = "ranging"
    VOLATILE = "volatile"
    UNKNOWN = "unknown"


class Basis(StrEnum):
    """What a thesis rests on."""

    FACTUAL = "factual"
    SUBJECTIVE = "subjective"
    MIXED = "mixed"


class Side(StrEnum):
    """The direction of a call."""

    LONG = "long"
    SHORT = "short"
    HOLD = "hold"


class NoAlpha(StrEnum):
    """Why a resolved decision has no alpha."""

    CONTRACT = "it is an option or a future"
    BY_RETURN = "its return judges it"
    NAMESAKE = "the stored prices are another listing's"
    HOURS = "the benchmark's closes do not span its hours"
    DIVIDENDS = "its benchmark has dividends, and its own are not known"
    NO_PRICES = "the benchmark has no sound close for it"


class Reason(StrEnum):
    """Why a decision is still pending."""

    WINDOW_OPEN = "window still open"
    TRADE_OPEN = "trade still open"
    NOT_FETCHED = "not fetched yet"
    NO_PRICES = "no prices"
    NO_BENCHMARK = "no benchmark prices"
    ENTRY_MISSING = "entry bar missing"
    EXIT_MISSING = "exit bar missing"
    HISTORY_ENDED = "history ended"
    SUSPECT = "suspect prices"
    UNMATCHED_DIVIDENDS = "dividends on one side"
    FEED_ERROR = "feed error"
    UNRECONCILED = "does not reconcile"
    NO_MULTIPLIER = "no multiplier"
    INCOMPLETE = "ledger incomplete"

    def because(self, detail: str) -> str:
        """Word the column `held_back` of a trade or a fill."""
        return f"{self}: {detail}"


HELD_BACK = (Reason.UNRECONCILED, Reason.NO_MULTIPLIER, Reason.INCOMPLETE)


def read_held_back(text: str) -> tuple[Reason, str]:
    """Return the reason and the detail that `Reason.because` joined."""
    for reason in HELD_BACK:
        if text.startswith(reason):
            return reason, text.removeprefix(f"{reason}: ")
    return Reason.UNRECONCILED, text


BASES = tuple(basis.value for basis in Basis)
REGIMES = tuple(regime.value for regime in Regime)
# The units of a result that is no amount of money.
ALPHA = "alpha"
RETURN = "return"

BASIS_POINT = 1e-4
