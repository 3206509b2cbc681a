"""Code for the layouts that data cannot describe. A format names its function under `reshape`.

Each function is given the file's rows as text, indexed by row number, under the names that its format
declares. It returns them with one row for each fill or trade.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from reflection_assets.domain.tickers import UNNAMED, currency_pair_in
from reflection_assets.storage.arrays import numbers
from reflection_assets.tabular.columns.date_spellings import read_moment
from reflection_assets.tabular.columns.numbers import read_numbers
from reflection_assets.tabular.sheet import Sheet

_UNKNOWN_CURRENCY = "(account currency)"
_LOT = 100_000  # units of a currency pair
_KRAKEN_CODES = {"XBT": "BTC", "XDG": "DOGE"}

logger = logging.getLogger(__name__)


class Context(NamedTuple):
    """What a reshaping function knows of a file beside its rows."""

    label: str
    titles: str  # the first lines of the file
    default_ticker: str | None


def figures(cells: pd.Series) -> pd.Series:
    """Return the cells as numbers, with NaN for those that are none."""
    sheet = Sheet("", [""], [pa.array(cells.fillna(""), pa.string())], np.arange(len(cells)))
    return pd.Series(numbers(read_numbers(sheet, [0], ".")[0].values), cells.index)


def _texts(values: pd.Series) -> pd.Series:
    """Return numbers as cells, with "" for NaN."""
    # An exponent keeps 1.234 from being taken for a thousand and more.
    return values.map("{:.14e}".format).where(values.notna(), "").astype(str)


def ibkr_activity(rows: pd.DataFrame, context: Context) -> pd.DataFrame:
    """Keep each order without its executions, open the closed lots, and add the corporate actions."""
    is_action = rows["section"] != "Trades"
    is_order = rows["detail"] == "Order"
    is_lot = rows["detail"] == "ClosedLot"
    described = rows["description"].str.extract(r"\(([^,()]+),[^()]*\)$")[0]
    rows["ticker"] = rows["ticker"].mask(is_action, described.str.removesuffix(".OLD"))
    rows["side"] = pd.Series("signed", rows.index).mask(is_action, rows["description"])
    rows.loc[is_lot, "side"] = "listed lot"
    # A lot is listed under the sale that closed it, and equal lots of two sales are not one.
    sale = rows["date"].mask(is_lot).ffill().map(lambda text: str(read_moment(text).month_first)[:16])
    nth = rows.groupby([sale, "ticker", is_lot]).cumcount() + 1
    rows["trade_id"] = ("lot " + nth.astype(str) + " of " + sale).where(is_lot, "")
    if "account" in rows:  # lots and corporate actions name none
        rows["account"] = rows["account"].mask(rows["account"] == "").ffill()
    rows.loc[is_lot | is_action, rows.columns.intersection(["cash", "profit"])] = ""
    is_execution = (rows["detail"] == "Trade") & is_order.any()
    return _with_premiums(rows[~is_execution].copy())


def ibkr_flex(rows: pd.DataFrame, context: Context) -> pd.DataFrame:
    """Keep the finest level of detail, and tell corporate actions from trades."""
    is_action = rows["element"] == "CorporateAction"
    rows["side"] = rows.get("side", pd.Series("", rows.index)).replace("", "signed")
    rows["side"] = rows["side"].mask(is_action, "corporate action " + rows["description"])
    rows.loc[is_action, "ticker"] = rows["ticker"].str.removesuffix(".OLD")
    rows.loc[is_action, rows.columns.intersection(["cash", "profit"])] = ""
    detail = rows["detail"].str.upper()
    finest = "EXECUTION" if (detail == "EXECUTION").any() else "ORDER"
    return _with_premiums(rows[detail.isin([finest, "", "DETAIL"])].copy())


def _with_premiums(rows: pd.DataFrame) -> pd.DataFrame:
    """Undo how Interactive Brokers books an option's premium on the stock that the option delivered.

    We give the option its own result, so the stated profits of both cannot be compared. If the option is not
    in the file, its premium stays with the stock, as a rebate.
    """
    if "profit" not in rows:
        return rows
    is_delivery = rows["codes"].str.contains(r"\b(?:A|Ex)\b")
    has_option = rows["date"].isin(rows["date"][is_delivery & (figures(rows["price"]) == 0)])
    basis = figures(rows["basis"])
    keeps_premium = is_delivery & ~has_option & basis.notna() & rows["codes"].str.contains(r"\bC\b")
    if "cash" in rows and "fees 0" in rows:
        net_proceeds = figures(rows["profit"]) - basis
        rows.loc[keeps_premium, "fees 0"] = _texts(net_proceeds - figures(rows["cash"]))
    rows["profit"] = rows["profit"].mask(is_delivery & ~keeps_premium, "")
    return rows


def robinhood(rows: pd.DataFrame, context: Context) -> pd.DataFrame:
    """Read `140S`, for 140 that left the account, as -140."""
    return rows.assign(size=rows["size"].str.replace(r"^(.+)S$", r"-\1", regex=True))


def tastytrade(rows: pd.DataFrame, context: Context) -> pd.DataFrame:
    """Turn the signed money of one contract into its price."""
    quoted = figures(rows["description"].str.extract(r"@ ([\d.,]+)$")[0])
    multiplier = figures(rows.get("multiplier", rows["description"])).fillna(1)
    of_one_unit = figures(rows["price"]).abs() / multiplier
    return rows.assign(price=_texts(quoted.fillna(of_one_unit)))


def bybit_log(rows: pd.DataFrame, context: Context) -> pd.DataFrame:
    """Join the two rows of a spot fill: the coin's, which has the size, and the money's."""
    is_spot = ~rows["effect"].str.upper().isin(["OPEN", "CLOSE"]) & (figures(rows["position"]).fillna(0) == 0)
    is_coin = np.array(list(map(str.startswith, rows["ticker"], rows["wallet"])))
    is_option = rows["ticker"].str.contains(r"-[CP]\b")
    rows = rows.assign(fee_currency=rows["wallet"], profit=rows["flow"].mask(is_spot | is_option, ""))
    same_fill = rows[["ticker", "side", "price"]].assign(second=rows["date"].str[:19])
    same_fill["nth"] = same_fill.assign(is_coin=is_coin).groupby([*same_fill, "is_coin"]).cumcount()
    fill = same_fill.groupby([*same_fill]).ngroup()
    money = rows[is_spot & ~is_coin].set_axis(fill[is_spot & ~is_coin]).reindex(fill).set_axis(rows.index)
    rows["cash"] = money["size"].where(is_spot, "")
    if "fees 0" in rows:
        pays_in_money = is_spot & (figures(money["fees 0"]).fillna(0) != 0)
        rows.loc[pays_in_money, ["fees 0", "fee_currency"]] = money[["fees 0", "fee_currency"]]
    return rows[~is_spot | is_coin]


def coinbase(rows: pd.DataFrame, context: Context) -> pd.DataFrame:
    """Name each pair, and make a conversion a sale of one coin and a purchase of the other."""
    target = rows["notes"].str.extract(r"^Converted \S+ (?P<sold>\S+) to (?P<size>\S+) (?P<coin>\S+)")
    is_conversion = rows["side"].str.casefold() == "convert"
    is_bought = is_conversion & (rows["ticker"] == target["coin"])
    worth = _texts(figures(rows["subtotal"]).abs())
    price = _texts(figures(worth) / figures(rows["size"]).abs())
    rows.loc[is_conversion, "side"] = "sell"
    rows.loc[is_bought, "side"] = "buy"
    rows["cash"] = rows["cash"].mask(is_conversion, worth)
    rows["price"] = rows["price"].mask(is_conversion, price)
    # Older reports list only the coin that was given up.
    lacks_purchase = is_conversion & target["coin"].notna() & ~rows["notes"].isin(rows["notes"][is_bought])
    price = _texts(figures(worth) / figures(target["size"]))
    purchases = rows.assign(side="buy", ticker=target["coin"], size=target["size"], price=price)
    rows = pd.concat([rows, purchases[lacks_purchase]]).sort_index(kind="stable")
    return rows.assign(ticker=rows["ticker"] + "/" + rows["currency"], cash=rows["cash"].str.lstrip("-"))


def kraken(rows: pd.DataFrame, context: Context) -> pd.DataFrame:
    """Spell XXBTZUSD as BTC/USD."""
    pairs = rows["ticker"].str.replace(r"^[XZ]([A-Z]{3})[XZ]([A-Z]{3})$", r"\1/\2", regex=True)
    for code, usual in _KRAKEN_CODES.items():
        pairs = pairs.str.replace(f"^{code}|{code}$", usual, regex=True)
    return rows.assign(ticker=pairs)


def metatrader(rows: pd.DataFrame, context: Context) -> pd.DataFrame:
    """Take the broker's suffix off each symbol, and find the currency of the account."""
    symbols = {
        typed: currency_pair_in(typed) or re.split(r"(?<=\w)[.+#!]", typed)[0] for typed in rows["ticker"]
    }
    rows = rows.assign(ticker=rows["ticker"].map(symbols).str.lstrip("#.").str.replace(" ", "_"))
    stated = re.search(r"Currency:\s+([A-Z]{3})\b|\d \(([A-Z]{3}),", context.titles)
    return rows.assign(currency=stated[1] or stated[2] if stated else _account_currency(rows))


def _account_currency(rows: pd.DataFrame) -> str:
    """Return the currency in which a pair's profit is a round multiple of its move."""
    if "exit_price" not in rows or "profit" not in rows:
        return _UNKNOWN_CURRENCY
    exit_price = figures(rows["exit_price"])
    move = (exit_price - figures(rows["price"])) * figures(rows["size"])
    per_lot = (figures(rows["profit"]) / move).abs().replace([0, np.inf], np.nan)
    for pair, ratios in per_lot.dropna().groupby(rows["ticker"].map(currency_pair_in)):
        lot = {"XAU": 100, "XAG": 5000}.get(pair[:3], _LOT)
        if np.isclose(ratios.median(), lot, rtol=0.002):
            return pair[3:]
        if np.isclose((ratios * exit_price).median(), lot, rtol=0.002):
            return pair[:3]
    return _UNKNOWN_CURRENCY


def metatrader_deals(rows: pd.DataFrame, context: Context) -> pd.DataFrame:
    """Make a trade of each deal that goes out, with the oldest one of its size that came in."""
    fees = [name for name in rows if name.startswith("fees ")]
    costs = sum((figures(rows[name]).fillna(0) for name in fees), pd.Series(0.0, rows.index))
    waiting: dict[tuple[str, ...], list[int]] = defaultdict(list)
    exit_of: dict[int, int] = {}
    for deal in rows.itertuples():
        opened_by = deal.side if deal.direction == "in" else {"buy": "sell", "sell": "buy"}[deal.side.lower()]
        entries = waiting[deal.ticker, opened_by.lower(), deal.size]
        if deal.direction == "in":
            entries.append(deal.Index)
        elif entries:
            exit_of[entries.pop(0)] = deal.Index
    trades = rows.drop(index=list(exit_of.values()), columns=fees)
    exits = rows.assign(costs=costs).reindex(trades.index.map(exit_of)).set_axis(trades.index)
    trades = trades.assign(exit_date=exits["date"], exit_price=exits["price"], profit=exits["profit"])
    trades["fees 0"] = _texts(costs + exits["costs"].fillna(0).reindex(costs.index))
    trades.loc[trades["direction"] != "in", "side"] = "a deal out, with no deal in of its size"
    return metatrader(trades.fillna(""), context)


def tradovate_pairs(rows: pd.DataFrame, context: Context) -> pd.DataFrame:
    """Call the earlier of a pair's fills its entry. Within one second, the lower id came first."""

    def order_of(times: pd.Series, ids: pd.Series) -> list[tuple[str, int, str]]:
        moments = [str(read_moment(text).month_first or read_moment(text).day_first) for text in times]
        return [(moment, len(own), own) for moment, own in zip(moments, ids, strict=True)]

    bought = order_of(rows["date"], rows["buy_id"])
    sold = order_of(rows["exit_date"], rows["sell_id"])
    is_short = np.array([sale < purchase for purchase, sale in zip(bought, sold, strict=True)])
    for entry, exit_ in (("date", "exit_date"), ("price", "exit_price")):
        rows.loc[is_short, [entry, exit_]] = rows.loc[is_short, [exit_, entry]].to_numpy()
    pair = (rows["buy_id"] + "-" + rows["sell_id"]).where(lambda ids: ~ids.str.contains(r"E\+|^-|-$"), "")
    return rows.assign(side=np.where(is_short, "Short", "Long"), trade_id=pair)


def tradingview(rows: pd.DataFrame, context: Context) -> pd.DataFrame:
    """Join each trade's two rows. The list names no ticker, but the name of its file may."""
    is_exit = rows["side"].str.casefold().str.startswith("exit")
    exits = rows[is_exit & (rows["signal"].str.casefold() != "open")].drop_duplicates("number")
    trades = rows[~is_exit]
    exits = exits.set_index("number").reindex(trades["number"]).set_axis(trades.index)
    trades = trades.assign(exit_date=exits["date"], exit_price=exits["price"], exit_note=exits["signal"])
    trades["side"] = trades["side"].str.split().str[-1]
    trades = trades[trades["exit_date"].notna() | (trades["size"] != "")]
    in_name = re.search(r"_([A-Z0-9.]+!?)_\d{4}-\d\d-\d\d[^/]*$", context.label)
    if "ticker" in trades or context.default_ticker:
        return trades
    if not in_name:
        fault = f"{context.label} names no ticker, so its trades are stored as {UNNAMED}."
        logger.warning("%s For an alpha, set imports.default_ticker and import it again.", fault)
    return trades.assign(ticker=in_name[1] if in_name else UNNAMED)


RESHAPERS: dict[str, Callable[[pd.DataFrame, Context], pd.DataFrame]] = {
    function.__name__: function
    for function in (
        *(ibkr_activity, ibkr_flex, robinhood, tastytrade, bybit_log, coinbase, kraken),
        *(metatrader, metatrader_deals, tradovate_pairs, tradingview),
    )
}
