import gzip
import shutil
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from reflection_assets.config.settings import ImportSettings
from reflection_assets.errors import InputError
from reflection_assets.prices.files.reader import price_files, read_price_file

MONDAY, TUESDAY = date(2024, 3, 25), date(2024, 3, 26)
TWO_TICKERS = [("AMD", MONDAY, 1), ("AMD", TUESDAY, 2), ("LOW", MONDAY, 3), ("LOW", TUESDAY, 4)]


@pytest.fixture
def read(tmp_path):
    def read(*lines, name="NVDA.csv", alone=True, encoding="utf-8", **chosen):
        data = "".join(f"{line}\r\n" for line in lines).encode(encoding)
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return read_price_file(tmp_path / name, ImportSettings(**chosen), alone=alone)

    return read


def closes(prices):
    assert prices.bars["ticker"].type == pa.dictionary(pa.int32(), pa.string())
    rows = [(row["ticker"], row["date"], row["close"]) for row in prices.bars.to_pylist()]
    return sorted(rows, key=lambda row: row[:2])


@pytest.mark.parametrize(
    ("lines", "options"),
    [
        (["Date,Close", "2024-03-25,1180.5", "2024-03-26,990"], {"name": "nvda.CSV.gz"}),
        (
            ["Kurse", "", "DATUM;Schluss", "26.03.2024;990", "25.03.2024;1.180,50", ";"],
            {"encoding": "utf-16"},
        ),
        (["Date,Close/Last,Volume", '03/26/2024,$990.00,"1,200"', '03/25/2024,"$1,180.50",1.2M'], {}),
        ([",adjusted_close", "45376,1180.5", "45377,990", "Average,1085"], {}),
        (
            ["Price,Close,Volume", "Ticker,NVDA,NVDA", "Date,,", "2024-03-25,1180.5,1", "2024-03-26,990,1"],
            {"name": "x.csv"},
        ),
        (["Date,Close", "3/25/2024 16:00:00,1180.5", "3/26/2024 16:00:00,990"], {}),
    ],
)
def test_one_ticker_as_it_gets_saved(read, lines, options):
    prices = read(*lines, **options)
    assert closes(prices) == [("NVDA", MONDAY, 1180.5), ("NVDA", TUESDAY, 990)]
    assert prices.bars["adj_close"].equals(prices.bars["close"])


@pytest.mark.parametrize(
    "lines",
    [
        [
            "date,symbol,close",
            "2024-03-25,amd,1",
            "2024-03-25,LOW,3",
            "2024-03-26,$AMD,2",
            "2024-03-26,LOW,4",
        ],
        ["Date,AMD,LOW", "2024-03-25,1,3", "2024-03-26,2,4"],
        [
            "Price,Close,Close,Open,Open",
            "Ticker,AMD,LOW,AMD,LOW",
            "Date,,,,",
            "2024-03-25,1,3,9,9",
            "2024-03-26,2,4,9,9",
        ],
        [
            "Ticker,AMD,AMD,LOW,LOW",
            "Price,Open,Close,Open,Close",
            "Date,,,,",
            "2024-03-25,9,1,9,3",
            "2024-03-26,9,2,9,4",
        ],
    ],
)
def test_several_tickers_in_one_file(read, lines):
    prices = read(*lines, name="prices.csv")
    assert (closes(prices), prices.warnings) == (TWO_TICKERS, [])


@pytest.mark.parametrize("shape", ["long", "wide", "two levels"])
def test_parquet(tmp_path, shape):
    table = pd.DataFrame(TWO_TICKERS, columns=["Ticker", "Date", "Close"])
    table["Date"] = pd.to_datetime(table["Date"]).dt.tz_localize("Asia/Tokyo")
    if shape != "long":
        table = table.pivot(index="Date", columns="Ticker", values="Close" if shape == "wide" else ["Close"])
    table.to_parquet(tmp_path / "prices.parquet", row_group_size=1)
    assert closes(read_price_file(tmp_path / "prices.parquet", ImportSettings(), alone=True)) == TWO_TICKERS


@pytest.mark.parametrize(
    ("name", "stamp"),
    [
        ("INFY.NS.csv", "2024-03-25 00:00:00+05:30"),
        ("INFY.NS.csv", "2024-03-24 18:30:00+00:00"),
        ("INFY.NS.csv", "2024-03-24 18:30:00"),
        ("ALL.AX.csv", "2024-03-24T23:00:00Z"),
        ("NVDA.csv", "2024-03-25 00:00:00+00:00"),
        ("NVDA.csv", "2024-03-25 04:00:00+00:00"),
        ("2800.HK.csv", "2024-03-25 16:00:00"),
    ],
)
def test_the_date_is_the_sessions_own(read, name, stamp):
    assert read("Date,Close", f"{stamp},1", name=name).bars["date"].to_pylist() == [MONDAY]


def test_dates_that_slid_onto_sundays_are_refused(read):
    with pytest.raises(InputError, match=r"Sundays.*suffix"):
        read("Date,Close", "2024-03-17 18:30:00Z,1", "2024-03-24 18:30:00Z,1", name="RELIANCE.csv")


def test_every_column(read):
    bars = read(
        "Date,Open,High,Low,Close,Adj Close,Volume,Dividends,Stock Splits,Currency,Other",
        "2024-03-25,1,3,0.5,2,1.5,100,,4:1,GBp,x",
        "2024-03-26,1,3,0.5,2,,,0.25,,,x",
    ).bars
    assert bars.drop_columns(["ticker", "date"]).to_pydict() == {
        "only_adjusted": [False, False],
        **{"close": [2, 2], "adj_close": [1.5, None], "open": [1, 1], "high": [3, 3], "low": [0.5, 0.5]},
        **{"volume": [100, None], "dividends": [0, 0.25], "splits": [4, 0], "currency": ["GBp", None]},
    }


def test_bad_cells_and_rows(read):
    prices = read(
        "Date,Close", "2024-03-20,null", "2024-03-21,0", "2024-03-22,-1", "2024-03-25,oops", "2024-13-01,5"
    )
    assert prices.bars.column_names == ["ticker", "date", "only_adjusted", "close", "adj_close"]
    assert prices.bars["close"].to_pylist() == [None, 0, -1, None]
    assert [warning.split(" is ")[0] for warning in prices.warnings] == [
        "NVDA.csv, row 6: Date '2024-13-01'",
        "NVDA.csv, row 5: Close 'oops'",
    ]


def test_repeated_sessions(read):
    prices = read(
        "Date,Close", "2024-03-25,1", "2024-03-26,2", "2024-03-25,1.0", "2024-03-26,2", "2024-03-26,3"
    )
    assert closes(prices) == [("NVDA", MONDAY, 1), ("NVDA", TUESDAY, None)]
    assert prices.bars["adj_close"].null_count == 1
    assert prices.warnings == [
        "NVDA.csv, rows 5 and 6: two different bars for NVDA on 2024-03-26. Neither is used."
    ]


def test_a_ticker_column_is_checked_and_can_take_the_files_suffix(read):
    prices = read("Date,Symbol,Close", "2024-03-25,INFY,1", "2024-03-25,../x,2", name="INFY.NS.csv")
    assert closes(prices) == [("INFY.NS", MONDAY, 1)]
    assert "'../x' is not a ticker" in prices.warnings[0]


@pytest.mark.parametrize(
    ("lines", "options", "cause"),
    [
        (["Date,Open,High", "2024-03-25,1,2"], {}, "no close column"),
        (["Date,Value", "2024-03-25,1"], {}, "no close column"),
        (["Close", "1"], {}, "no date column"),
        (["Date,Close"], {}, "no prices"),
        (["Date,Close", "03/04/2024,1"], {}, r"imports\.day_first"),
        (["Date;Close", "2024-03-25;1.180"], {}, r"imports\.decimal"),
        (["Date,Close", "2024-03-25,1"], {"name": "NVDA, new.csv"}, "name is not a ticker"),
        (["Date,AMD,MU", "2024-03-25,1,2"], {"alone": False}, "give the file itself"),
        (["Date,BRK.B,BRK-B", "2024-03-25,1,2"], {}, "two close columns"),
    ],
)
def test_a_file_that_cannot_be_read(read, lines, options, cause):
    with pytest.raises(InputError, match=f"NVDA.*{cause}"):
        read(*lines, **options)


def test_the_files_of_a_folder(tmp_path):
    for name in [".hidden.csv", "~$AMD.xlsx", "README.txt", "chart.png"]:
        (tmp_path / name).touch()
    with pytest.raises(InputError, match="no price files"):
        price_files(tmp_path)
    with pytest.raises(InputError, match="does not exist"):
        price_files(tmp_path / "gone")
    wanted = [tmp_path / name for name in ["AMD.CSV", "MU.csv.gz", "^NSEI.parquet"]]
    for path in wanted:
        path.touch()
    assert (price_files(tmp_path), price_files(wanted[0])) == (wanted, wanted[:1])


@pytest.mark.parametrize("folder", ["us", "india", "formats", "faulty"])
def test_real_files_agree_with_pandas(real_data, tmp_path, folder):
    for path in price_files(real_data / "prices" / folder):
        named = shutil.copy(path, tmp_path / "AET.L.csv") if folder == "faulty" else path
        prices = read_price_file(named, ImportSettings(), alone=False)
        three_headers = (folder, path.stem) == ("formats", "SPY")
        plain = pd.read_csv(path, skiprows=[1, 2] if three_headers else None).rename(columns=str.lower)
        assert prices.warnings == []
        assert prices.bars["ticker"][0].as_py() == named.stem
        assert prices.bars["date"].cast(pa.string()).to_pylist() == plain.iloc[:, 0].str[:10].tolist()
        np.testing.assert_allclose(
            prices.bars["adj_close"], plain.get("adj close", plain["close"]), rtol=1e-12
        )
