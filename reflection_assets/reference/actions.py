"""Reads the file of corporate actions. Any fault stops the run, since a row left out would change returns."""

import math

from reflection_assets.domain.actions import Actions, Delisting, Rename
from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.storage.disk import file_stamp
from reflection_assets.storage.watch import kept_until_changed

_NO_ACTIONS = Actions()
_RENAME = ("rename", "renamed")
_DELISTED = ("delisted", "delist", "delisting")


def actions_of(home: Home) -> Actions:
    """Return the actions in the file that `reference.actions` names, if it names one."""
    return _kept(home) if home.settings.reference.actions else _NO_ACTIONS


def _read(home: Home) -> Actions:
    """Read the file, and raise an InputError that names the row of its first fault."""
    from reflection_assets.reference.sheets import read_reference  # these bring pandas
    from reflection_assets.storage.arrays import numbers
    from reflection_assets.tabular.columns.dates import DATE_ADVICE, read_dates
    from reflection_assets.tabular.columns.numbers import read_numbers
    from reflection_assets.tabular.sheet import trimmed

    file = read_reference(home, "actions", ["ticker", "date", "action", "value"])
    sheet, columns, imports = file.sheet, file.columns, home.settings.imports
    for broken in sheet.broken:
        raise InputError(f"{sheet.label}, row {broken.row}: {broken.cause}.")
    if not len(sheet):
        return _NO_ACTIONS
    dates = read_dates(sheet, [columns["date"]], imports.day_first, [])[columns["date"]]
    payouts = numbers(read_numbers(sheet, [columns["value"]], imports.decimal)[columns["value"]].values)
    cells = {name: trimmed(sheet.columns[column]).to_pylist() for name, column in columns.items()}
    actions = Actions()
    for place, ticker in enumerate(file.row_tickers()):
        typed = {name: own[place][:40] for name, own in cells.items()}
        try:
            if not ticker:
                raise InputError(f"{typed['ticker']!r} is not a ticker")
            if not dates.valid[dates.codes[place]]:
                raise InputError(f"{typed['date']!r} is {DATE_ADVICE}")
            day = int(dates.days[dates.codes[place]])
            _add(actions, ticker, _action(typed["action"], day, typed["value"], float(payouts[place])))
        except InputError as error:
            raise InputError(f"{sheet.label}, row {sheet.rows[place]}: {str(error).rstrip('.')}.") from None
    return actions


def _action(kind: str, day: int, value: str, payout: float) -> Rename | Delisting:
    """Return one row's action. `payout` is its `value` as a number, or NaN."""
    if kind.lower() in _RENAME:
        if not value:
            raise InputError("a rename needs the new ticker as its value")
        return Rename(day, normalize_ticker(value))
    if kind.lower() not in _DELISTED:
        raise InputError(f"the action {kind!r} is neither rename nor delisted")
    if not 0 <= payout < math.inf:
        raise InputError(
            f"a delisting's value is what each share was paid, which may be 0, and not {value!r}"
        )
    return Delisting(day, payout)


def _add(actions: Actions, ticker: str, action: Rename | Delisting) -> None:
    """Add a ticker's action, unless it is at odds with those so far."""
    earlier = actions.renames.get(ticker) or actions.delistings.get(ticker)
    if earlier == action:
        return
    if earlier:
        raise InputError(f"{ticker} is renamed or delisted in another row too. Keep one")
    if isinstance(action, Delisting):
        actions.delistings[ticker] = action
        return
    if any(rename.new == action.new for rename in actions.renames.values()):
        raise InputError(
            f"another ticker becomes {action.new} too. For a takeover, write delisted and the payout"
        )
    last = action.new
    while last in actions.renames:
        last = actions.renames[last].new
    if last == ticker:
        raise InputError(f"the renames lead back to {ticker}. Keep only the last of them")
    actions.renames[ticker] = action


_kept = kept_until_changed(
    lambda home: (home.settings, home.root, file_stamp(home.path(home.settings.reference.actions))), _read
)
