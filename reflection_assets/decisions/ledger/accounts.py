"""Gives the fills of one account one name, although exports spell it differently or leave it out."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.ledger.books import Books
from reflection_assets.storage.arrays import codes_in, labels, with_column

_SAME_FILL = ["ticker", "date", "side", "size", "price"]
_FEWEST_SHARED = 0.5  # of a file's fills on the days that both cover


def settle_accounts(books: Books, incoming: pa.Table) -> pa.Table:
    """Return the incoming fills under the stored names. Stored fills with no name may gain that of these."""
    columns = [*_SAME_FILL, "account", "origin_file"]
    stored = pa.concat_tables(
        [incoming.select(columns)[:0], *(books.read(one, columns) for one in books.buckets())]
    )
    incoming = in_first_spelling(incoming, stored["account"])
    for file, account in _accounts_of_unnamed(stored, incoming).items():

        def name_account(fills: pa.Table, file: str = file, account: str = account) -> pa.Table:
            named = pc.if_else(
                pc.equal(fills["origin_file"], file), fills["account"].fill_null(account), fills["account"]
            )
            return with_column(fills, "account", named)

        books.edit(name_account)
    for account in _accounts_of_unnamed(incoming, stored).values():
        incoming = with_column(incoming, "account", incoming["account"].fill_null(account))
    return incoming


def in_first_spelling(rows: pa.Table, stored_accounts: pa.ChunkedArray) -> pa.Table:
    """Return the rows with `MAIN` as `Main`, if that spelling is stored or comes first."""
    typed = rows["account"].unique().drop_null().to_pylist()
    first: dict[str, str] = {}
    stored = stored_accounts.unique().drop_null().to_pylist()
    for name in (*stored, *typed):
        first.setdefault(name.casefold(), name)
    names = [name if name in stored else first[name.casefold()] for name in typed]
    return (
        rows
        if names == typed
        else with_column(rows, "account", labels(codes_in(rows["account"], typed) + 1, [None, *names]))
    )


def _accounts_of_unnamed(fills: pa.Table, others: pa.Table) -> dict[str, str]:
    """Return, for each file that names no account, the one account under which `others` hold its fills."""
    if not fills["account"].null_count or others["account"].null_count == len(others):
        return {}

    def frame(rows: pa.Table, *names: str) -> pd.DataFrame:
        return rows.select([*_SAME_FILL, *names]).to_pandas(date_as_object=False).dropna()

    unnamed = frame(fills.filter(pc.field("account").is_null()), "origin_file")
    named = frame(others, "account").drop_duplicates()
    covered = unnamed[unnamed["date"].between(named["date"].min(), named["date"].max())]
    accounts = {}
    for file, shared in covered.merge(named).groupby("origin_file"):
        is_most = len(shared) >= _FEWEST_SHARED * (covered["origin_file"] == file).sum()
        if is_most and shared["account"].nunique() == 1:
            accounts[str(file)] = shared["account"].iloc[0]
    return accounts
