"""The headers under which people keep each column of a pick."""

from collections.abc import Mapping
from difflib import get_close_matches

from reflection_assets.errors import InputError
from reflection_assets.storage.schemas.decisions import STATED
from reflection_assets.tabular.headers import exact_key

USUAL_HEADERS = {column.name: column.headers for column in STATED if column.headers}
# These count only in a file of trades or fills. Among picks, "Close Price" or "Market" mean other things.
TRADE_HEADERS = {
    "date": "opentime openedat opened entrydatetime entrytimestamp executiontime filltime filledat "
    "executedat transactiondate filledtime updatetime 成交时间 成交日期",
    "time": "opentime executiontime filltime 成交时间",
    "ticker": "instrumentcode pair coin market isin",
    "entry": "openprice openrate avgentryprice averageentryprice avgentry executionprice fillprice "
    "executedprice avgfillprice averagefillprice avgfilledprice filledprice tradeprice avgprice averageprice "
    "price pricepershare shareprice unitprice rate "
    "成交价 成交价格",
    "exit_price": "closeprice closerate avgexitprice averageexitprice avgexit",
    "exit_time": "closetime closedatetime",
    "size": "executed filled",
    "trade_id": "ticket positionid dealid fillid executionid execid",
}
LEDGER_HEADERS = {
    "order_id": "orderid ordernumber orderno",
    "position_before": "positionbefore startposition",
    "fee_units": "feeunits",
    "effect": "effect positioneffect poseffect opencloseindicator openclose",
}
# These count only in a file that has sizes.
DETAIL_HEADERS = {
    "status": "status orderstatus state event 状态",
    "exchange": "listingexchange exchange exchangesegment marketcode market",
    "asset_type": "assettype securitytype instrumenttype assetclass assetcategory sectype",
    "fee_currency": "feecurrency feeccy feecoin feeasset feeunit commissionasset commissioncurrency "
    "ibcommissioncurrency",
    "expiry": "expiry exp expiration expirationdate expirydate",
    "strike": "strike strikeprice",
    "right": "right callput putcall callorput optiontype",
    "cash": "",
    "profit": "",
}
_ALSO_CALLED = {"thesis": "text", "symbol": "ticker", "price": "entry", "side": "rating", "quantity": "size"}


def chosen_headers(columns: Mapping[str, str]) -> dict[str, str]:
    """Return `imports.columns` as {our name: their header}, whichever way round each pair was written."""
    chosen: dict[str, str] = {}
    for left, right in columns.items():
        name, header = _name_and_header(left, right)
        if chosen.setdefault(name, header) != header:
            raise InputError(f"imports.columns gives {name} two headers, {chosen[name]!r} and {header!r}.")
    return chosen


def _name_and_header(left: str, right: str) -> tuple[str, str]:
    """Return a pair of `imports.columns` with our name first, or raise InputError if it has none."""
    ours = {exact_key(name): name for name in USUAL_HEADERS | LEDGER_HEADERS | DETAIL_HEADERS}
    for names in (ours, _ALSO_CALLED):
        if exact_key(left) in names:
            return names[exact_key(left)], right
        if exact_key(right) in names:
            return names[exact_key(right)], left
    nearest = get_close_matches(left.lower(), USUAL_HEADERS, 1)
    advice = f"Did you mean {nearest[0]}?" if nearest else f"They are {', '.join(USUAL_HEADERS)}."
    raise InputError(f"imports.columns: {left[:40]!r} is not one of our column names. {advice}")
