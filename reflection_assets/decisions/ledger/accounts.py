"""Gives the fills of one account one name, although exports spell it differently or leave it out."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.ledger.books import Books
from reflection_assets.storage.arrays import codes_in, labels, with_column

_SAME_FILL = ["ticker", "date", "side", "size", "price"]
_FEWEST_SHARED = 0.5  # of a file's fills on the days that both cover


def settle_accounts(books: Books, incoming: pa.Table) -> pa.Table:
    """Return the incoming fills under the stored names. Stored fills with no name may gain that of these."""
    stored = books.fills.read([*_SAME_FILL, "account", "origin_file"])
    incoming = _in_first_spelling(incoming, stored["account"])
    for file, account in _accounts_of_unnamed(stored, incoming).items():
        books.edit(partial(_with_account, file=file, account=account))
    for account in _accounts_of_unnamed(incoming, stored).values():
        incoming = with_column(incoming, "account", incoming["account"].fill_null(account))
    return incoming


def _with_account(fills: pa.Table, file: str, account: str) -> pa.Table:
    """Give this account to the fills of this file that have none."""
    is_of_file = pc.equal(fills["origin_file"], file)
    named = pc.if_else(is_of_file, fills["account"].fill_null(account), fills["account"])
    return with_column(fills, "account", named)


def _in_first_spelling(rows: pa.Table, stored_accounts: pa.ChunkedArray) -> pa.Table:
    """Return the rows with `MAIN` as `Main`, if that spelling is stored or comes first."""
    typed = rows["account"].unique().drop_null().to_pylist()
    stored = stored_accounts.unique().drop_null().to_pylist()
    first = {name.casefold(): name for name in reversed([*stored, *typed])}
    names = [name if name in stored else first[name.casefold()] for name in typed]
    if names == typed:
        return rows
    return with_column(rows, "account", labels(codes_in(rows["account"], typed) + 1, [None, *names]))


def _accounts_of_unnamed(fills: pa.Table, others: pa.Table) -> dict[str, str]:
    """Return, for each file that names no account, the one account under which `others` hold its fills."""
    if not fills["account"].null_count or others["account"].null_count == len(others):
        return {}
    unnamed = fills.filter(pc.field("account").is_null()).select([*_SAME_FILL, "origin_file"])
    unnamed = unnamed.to_pandas(date_as_object=False).dropna()
    named = others.select([*_SAME_FILL, "account"]).to_pandas(date_as_object=False).dropna().drop_duplicates()
    covered = unnamed[unnamed["date"].between(named["date"].min(), named["date"].max())]
    accounts = {}
    for file, shared in covered.merge(named).groupby("origin_file"):
        is_most = len(shared) >= _FEWEST_SHARED * (covered["origin_file"] == file).sum()
        if is_most and shared["account"].nunique() == 1:
            accounts[str(file)] = shared["account"].iloc[0]
    return accounts
