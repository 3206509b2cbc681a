"""Gives each stock the benchmark that the file of tickers names for it, such as its sector's."""

from reflection_assets.config.settings import Settings
from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.storage.disk import file_stamp
from reflection_assets.storage.watch import kept_until_changed

BENCHMARK_HEADER = "benchmark"


def settings_with_benchmarks(home: Home) -> Settings:
    """Return the settings, with the file's benchmarks added to `returns.benchmarks` where it has none."""
    return _kept(home) if home.settings.reference.tickers else home.settings


def _read(home: Home) -> Settings:
    """Do the work of `settings_with_benchmarks`."""
    from reflection_assets.reference.sheets import read_reference  # brings pandas
    from reflection_assets.tabular.sheet import MISSING, trimmed

    file = read_reference(home, "tickers", ["ticker"])
    headers = [header.casefold() for header in file.sheet.headers]
    if BENCHMARK_HEADER not in headers:
        return home.settings
    cells = trimmed(file.sheet.columns[headers.index(BENCHMARK_HEADER)]).to_pylist()
    listed = {}
    for row, ticker, cell in zip(file.sheet.rows, file.row_tickers(), cells, strict=True):
        if ticker and cell not in MISSING:
            try:
                listed[ticker] = normalize_ticker(cell)
            except InputError:
                raise InputError(
                    f"{file.sheet.label}, row {row}: the benchmark {cell[:40]!r} is not a ticker, such "
                    f"as XLK."
                ) from None
    returns = home.settings.returns
    returns = returns.model_copy(update={"benchmarks": listed | returns.benchmarks})
    return home.settings.model_copy(update={"returns": returns})


_kept = kept_until_changed(
    lambda home: (home.settings, home.root, file_stamp(home.path(home.settings.reference.tickers))), _read
)
