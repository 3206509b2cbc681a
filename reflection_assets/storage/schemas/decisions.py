"""The tables of what was decided."""

from dataclasses import dataclass

import pyarrow as pa

from reflection_assets.storage.schemas.spec import COUNT, DATE, FLAG, INSTANT, NUMBER, TEXT, Column, TableSpec


@dataclass(frozen=True)
class Stated(Column):
    """A column that users state. This declaration is all that imports, the log and exports need of it."""

    headers: str = ""  # under which people keep it, as `header_key` spells them, from the surest down
    compared: bool = True  # whether another value under the same key is a conflict


DECISION_ID = Column(
    "decision_id",
    TEXT,
    "The key: `date:ticker`, then `#trade_key` and `:source` where it has them. "
    "A contract has its `instrument` for the ticker.",
)
DECISION_DATE = Stated(
    "date",
    DATE,
    "The decision's date at its exchange.",
    "date tradedate decisiondate pickdate ratingdate gradedate recommendationdate calldate signaldate "
    "entrydate opendate dateopened buydate datetime asof asofdate publisheddate publishedat published "
    "createdat day datum fecha 日期 交易日期",
)
TICKER = Stated(
    "ticker",
    TEXT,
    "The ticker, in Yahoo's spelling.",
    "ticker symbol tickersymbol stocksymbol stockticker stockcode stock instrument security asset code "
    "代码 股票代码 证券代码",
)
SOURCE = Stated(
    "source",
    TEXT,
    "The analyst, firm or model. Empty by default.",
    "source firm analystfirm gradingcompany broker brokerage analyst analystname model picker author "
    "机构 来源",
)
RATING = Stated(
    "rating",
    TEXT,
    "Buy, Overweight, Hold, Underweight, Sell, or REVIEW if unreadable.",
    "rating tograde newgrade newrating ratingto currentrating analystrating recommendation grade "
    "评级 投资评级",
)
DECISION_HEAD = (DECISION_ID, DECISION_DATE, TICKER, SOURCE, RATING)

DECISION_ENTRIES = TableSpec(
    "decision_entries",
    "One row per decision, from the log, the inbox or an imported file.",
    ("decision_id",),
    (
        *DECISION_HEAD,
        Stated(
            "conviction",
            NUMBER,
            "From 0 to 1.",
            "conviction conviction% confidence confidence% convictionscore confidencescore 信心",
        ),
        Stated(
            "text",
            TEXT,
            "The thesis, whole. Empty if there is none.",
            "text thesis investmentthesis rationale reasoning reason analysis notes note comment comments "
            "rawdecision finaltradedecision 理由",
        ),
        Stated("rating_as_typed", TEXT, "The rating in the source's own words.", compared=False),
        Stated(
            "time",
            INSTANT,
            "When it was decided, if known.",
            "time timestamp decisiontime tradetime entrytime calltime 时间",
        ),
        Stated("account", TEXT, "The account it was meant for.", "account portfolio 账户"),
        Stated(
            "entry",
            NUMBER,
            "The entry as quoted. With `exit_date` and `exit_price`, the real fill.",
            "entry entryprice buyprice 入场价",
        ),
        Stated(
            "target",
            NUMBER,
            "The target as quoted.",
            "target targetprice pricetarget currentpricetarget newpricetarget takeprofit pt tp 目标价",
        ),
        Stated("stop", NUMBER, "The stop as quoted.", "stop stoploss stopprice stoplossprice sl 止损 止损价"),
        Stated(
            "holding_days",
            COUNT,
            "Its own holding period in sessions, if it has one.",
            "holdingdays holdingperiod holddays horizondays",
        ),
        Stated(
            "exit_date",
            DATE,
            "Its real exit date, if it has one.",
            "exitdate closedate dateclosed closedon closedat selldate",
        ),
        Stated("exit_price", NUMBER, "Its real exit fill.", "exitprice sellprice"),
        Stated(
            "regime", TEXT, "The user's own regime, which wins over the measured one.", "regime marketregime"
        ),
        Stated("prompt_version", TEXT, "The version of its prompt.", "promptversion", compared=False),
        Stated(
            "lessons_shown",
            pa.list_(TEXT),
            "Ids of the lessons its prompt held. Null if not recorded.",
            "lessonsshown",
            compared=False,
        ),
        Stated("extra", TEXT, "The file's other columns, as a JSON object.", compared=False),
        Column("logged_return", NUMBER, "The return in the tag of an entry that arrived resolved."),
        Column("logged_alpha", NUMBER, "The alpha in that tag."),
        Column("logged_days", COUNT, "The days in that tag. Not null if the entry arrived resolved."),
        Column("logged_resolved_on", DATE, "That tag's seventh field, if it has one."),
        Column("logged_reflection", TEXT, "The reflection it arrived with."),
        Column("origin_file", TEXT, "The file it came from, or `input:` and the name of an input."),
        Column("origin_row", COUNT, "Its row or line there, counted from 1. Null for a pick of an input."),
        Stated("trade_id", TEXT, "The user's own id of the trade.", "tradeid"),
        Stated(
            "size",
            NUMBER,
            "Shares, coins, contracts or lots, bought or sold short.",
            "filledqty filledquantity executedqty executedquantity qtyfilled quantityfilled fillqty "
            "fillquantity 成交数量 quantity qty shares units noofshares size positionsize 数量",
        ),
        Stated(
            "fees",
            NUMBER,
            "Of both legs, in `currency`. Null if they are not known.",
            "totalfees feescomm feesandcommissions feescommissions commissionsfees fees fee commission "
            "commissions ibcommission commfee entryfee entryfees entrycommission exitfee buyfee 手续费",
        ),
        Stated("exit_time", INSTANT, "When it was closed, if known.", "exittime exitdatetime exittimestamp"),
        Stated(
            "currency",
            TEXT,
            "The currency of its money, if stated.",
            "currency ccy quotecurrency currencyprimary",
        ),
        Stated(
            "trade_key",
            TEXT,
            "What sets it apart from others of its date, ticker and source. Null if stored in format 1.",
            compared=False,
        ),
        Column("origin_fills", COUNT, "For a trade that was made from a ledger, the number of its fills."),
        Stated("instrument", TEXT, "The option or future, if it is one. `ticker` is then its underlying."),
        Stated(
            "multiplier",
            NUMBER,
            "What a move of 1 in the price is worth for a size of 1. Null counts as 1.",
            "multiplier contractmultiplier contractsize pointvalue mult",
            compared=False,
        ),
        Stated("split_ratio", NUMBER, "How many shares each one became while it was held.", compared=False),
        Stated(
            "exit_note", TEXT, "What was written at its exit. Findings never search it.", "exitnote exitnotes"
        ),
        Stated(
            "stated_pnl",
            NUMBER,
            "The file's own result after fees, where that is more exact than its prices give.",
            compared=False,
        ),
        Stated("checked_by", TEXT, "The file's figure that it agrees with: profit or cash.", compared=False),
        Stated("held_back", TEXT, "Why it gets no result, if its file leaves that in doubt.", compared=False),
        Column("origin_format", TEXT, "The format of a trade's file. Null if it was stored before format 3."),
        Column("origin_figures", TEXT, "If a ledger holds this trade too, its own earlier figures, as JSON."),
        Column("input_id", TEXT, "Its id in the input that it follows, if that input names an `id` column."),
    ),
    is_only_copy=True,
)
STATED = [column for column in DECISION_ENTRIES.columns if isinstance(column, Stated)]
LOGGED = [name for name in DECISION_ENTRIES.schema.names if name.startswith("logged_")]
# What told two decisions apart in format 1. Journals hold hashes of these, in this order: it is frozen.
FIRST_CONTENT = (
    *("rating", "text", "conviction", "time", "account", "entry", "target", "stop"),
    *("holding_days", "exit_date", "exit_price", "regime"),
)

REJECTED_ROWS = TableSpec(
    "rejected_rows",
    "One row per input row that was kept aside, with the cause.",
    ("file", "row", "cause", "content"),
    (
        Column("file", TEXT, "The file it came from."),
        Column("row", COUNT, "Its row or line there. Null if the whole file was refused."),
        Column("cause", TEXT, "Why it was kept aside, and what to do."),
        Column("content", TEXT, "The row as it was read."),
        Column("decision_id", TEXT, "The stored decision that it conflicts with, if any."),
        Column("open", FLAG, "False once its file was read again without this fault, or it was settled."),
    ),
)
