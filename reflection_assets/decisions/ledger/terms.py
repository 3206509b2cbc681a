"""The closed lists of words that the table of fills holds."""

from enum import StrEnum

# The `origin_format` of a file of no known format, and of freqtrade's trades.
GUESSED_KEY = "guessed"
BACKTEST = "freqtrade_backtest"
DATABASE = "freqtrade_database"


class Effect(StrEnum):
    """What a row does to its position, where its file says so."""

    OPEN = "open"
    CLOSE = "close"  # all of the fill closes
    REDUCE = "reduce"  # some of it does, and the rest may reverse the position
    EXPIRY = "expiry"  # an option expired, or was assigned or exercised
    SPLIT = "split"  # `size` shares were added
    SPLIT_TO = "split to"  # the position became `size` shares
    TRANSFER = "transfer"  # shares came or went without a price
    CANCEL = "cancel"  # takes back an earlier fill of the same side, size and price
    LISTED_LOT = "listed lot"  # an opening, as the sale that closed it lists it
    UNREADABLE = "unreadable"


class Shorts(StrEnum):
    """When a sale from flat opens a short, from the strictest rule to the most lenient."""

    MARKED = "marked"  # never, as the format would have marked it
    SAME_DAY = "same day"  # if it is bought back that day, and the book does not end short
    IF_FLAT = "if flat"  # also if the book ends flat
    SHOWN = "shown"  # its own file showed one of these
    STATED = "stated"  # the row says that it is a short


class Status(StrEnum):
    """What became of a fill once the fills of its position were matched."""

    TRADE = "trade"
    OPEN = "open"
    SET_ASIDE = "set aside"
    ADJUSTMENT = "adjustment"
