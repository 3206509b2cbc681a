"""The headers under which people keep each column of a pick."""

from collections.abc import Mapping
from difflib import get_close_matches

from reflection_assets.errors import InputError
from reflection_assets.tabular.headers import exact_key

# As `header_key` spells them, from the surest down.
USUAL_HEADERS = {
    "date": "date tradedate decisiondate pickdate ratingdate gradedate recommendationdate calldate "
    "signaldate entrydate opendate dateopened buydate datetime asof asofdate publisheddate publishedat "
    "published createdat day datum fecha 日期 交易日期",
    "ticker": "ticker symbol tickersymbol stocksymbol stockticker stockcode stock instrument security asset "
    "code 代码 股票代码 证券代码",
    "rating": "rating tograde newgrade newrating ratingto currentrating analystrating recommendation grade "
    "评级 投资评级",
    "source": "source firm analystfirm gradingcompany broker brokerage analyst analystname model picker "
    "author 机构 来源",
    "conviction": "conviction conviction% confidence confidence% convictionscore confidencescore 信心",
    "text": "text thesis investmentthesis rationale reasoning reason analysis notes note "
    "comment comments 理由",
    "time": "time timestamp decisiontime tradetime entrytime calltime 时间",
    "account": "account portfolio 账户",
    "entry": "entry entryprice buyprice 入场价",
    "target": "target targetprice pricetarget currentpricetarget newpricetarget takeprofit pt tp 目标价",
    "stop": "stop stoploss stopprice stoplossprice sl 止损 止损价",
    "holding_days": "holdingdays holdingperiod holddays horizondays",
    "exit_date": "exitdate closedate dateclosed closedon closedat selldate",
    "exit_price": "exitprice sellprice",
    "regime": "regime marketregime",
    "prompt_version": "promptversion",
    "lessons_shown": "lessonsshown",
}
_ALSO_CALLED = {"thesis": "text", "symbol": "ticker"}


def chosen_headers(columns: Mapping[str, str]) -> dict[str, str]:
    """`imports.columns` as our name: their header, whichever way round each pair was written."""
    ours = {exact_key(name): name for name in USUAL_HEADERS}
    chosen: dict[str, str] = {}
    for left, right in columns.items():
        ways = [
            (names[exact_key(name)], header)
            for names in (ours, _ALSO_CALLED)
            for name, header in ((left, right), (right, left))
            if exact_key(name) in names
        ]
        if not ways:
            nearest = get_close_matches(left.lower(), USUAL_HEADERS, 1)
            advice = f"Did you mean {nearest[0]}?" if nearest else f"They are {', '.join(USUAL_HEADERS)}."
            raise InputError(f"imports.columns: {left[:40]!r} is not one of our column names. {advice}")
        name, header = ways[0]
        if chosen.setdefault(name, header) != header:
            raise InputError(f"imports.columns gives {name} two headers, {chosen[name]!r} and {header!r}.")
    return chosen
