"""Yahoo's chart API, served to the real yfinance client in place of its transport.

yahoo = fake_yahoo.serving(monkeypatch)
yahoo.bodies["SPY"] = chart("SPY", [100, 101, 102])
yahoo.failures["AAA"] = itertools.repeat(TOO_MANY)
"""

import json
import threading
from datetime import datetime, time
from urllib.parse import urlparse
from zoneinfo import ZoneInfo

from curl_cffi import requests
from yfinance.data import YfData

from reflection_assets.domain.exchanges import exchange_of
from reflection_assets.prices.yahoo import client as yahoo
from tests.support.homes import sessions

TOO_MANY = (429, "Too Many Requests")
_NOT_FOUND = {"code": "Not Found", "description": "No data found, symbol may be delisted"}
UNKNOWN = (404, json.dumps({"chart": {"result": None, "error": _NOT_FOUND}}))


def chart(ticker, closes, start="2024-03-04", *, adjusted=None, splits=None):
    """A body with one bar per session. `splits` maps a bar's position to its ratio."""
    zone = exchange_of(ticker).timezone
    days = sessions(start, len(closes), ticker)
    stamps = [int(datetime.combine(day, time(9, 30), ZoneInfo(zone)).timestamp()) for day in days]
    events = {
        str(stamps[at]): {
            "date": stamps[at],
            "numerator": ratio,
            "denominator": 1,
            "splitRatio": f"{ratio}:1",
        }
        for at, ratio in (splits or {}).items()
    }
    quote = {**dict.fromkeys(("open", "high", "low", "close"), closes), "volume": [1000] * len(closes)}
    meta = {"symbol": ticker, "currency": "USD", "instrumentType": "EQUITY", "exchangeTimezoneName": zone}
    result = {
        "meta": {**meta, "priceHint": 2, "dataGranularity": "1d", "validRanges": ["1d", "5d", "max"]},
        "timestamp": stamps,
        "indicators": {"quote": [quote], "adjclose": [{"adjclose": adjusted or closes}]},
        **({"events": {"splits": events}} if events else {}),
    }
    return {"chart": {"result": [result], "error": None}}


class FakeYahoo:
    def __init__(self):
        self.bodies = {}
        self.failures = {}  # by ticker, an iterator of (status, text) or exceptions for its next requests
        self.fetches = []  # (ticker, first second asked for) of each request for a history
        self.most_at_once = 0
        self._at_once = 0
        self._lock = threading.Lock()

    @property
    def fetched(self):
        return sorted(ticker for ticker, _ in self.fetches)

    def request(self, method, url, params=None, **_):
        with self._lock:
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            answer = self._answer(urlparse(url).path, params or {})
        finally:
            with self._lock:
                self._at_once -= 1
        if isinstance(answer, Exception):
            raise answer
        response = requests.Response()
        response.url, response.status_code, response.content = url, answer[0], answer[1].encode()
        response.ok = answer[0] < 400
        return response

    def _answer(self, path, params):
        if "/chart/" not in path:
            return (200, "crumb") if path.endswith("getcrumb") else (404, "")
        ticker = path.rpartition("/")[2]
        if "period1" in params:
            self.fetches.append((ticker, params["period1"]))
        if failure := next(self.failures.get(ticker, iter(())), None):
            return failure
        if ticker not in self.bodies:
            return UNKNOWN
        return 200, json.dumps(_from(self.bodies[ticker], params.get("period1", 0)))


def _from(body, first_second):
    body = json.loads(json.dumps(body))
    result = body["chart"]["result"][0]
    skipped = sum(stamp < first_second for stamp in result["timestamp"])
    for series in (result, *result["indicators"]["quote"], *result["indicators"].get("adjclose", ())):
        series.update({name: values[skipped:] for name, values in series.items() if isinstance(values, list)})
    return body


def serving(monkeypatch):
    fake = FakeYahoo()
    monkeypatch.setattr(requests.Session, "request", lambda _, *args, **kwargs: fake.request(*args, **kwargs))
    monkeypatch.setattr(yahoo, "RETRY_PAUSES", (0, 0, 0))
    YfData().cache_get.cache_clear()
    return fake
