"""What the site holds, read without a browser."""

import html
import json
import re
import shutil
from datetime import UTC, date, datetime, timedelta
from urllib.parse import unquote, urlsplit

import pytest

from reflection_assets.decisions.imported_files import note_import
from reflection_assets.domain.wording import money
from reflection_assets.home import Home
from reflection_assets.pipeline.runs import refresh_site, run_core
from reflection_assets.reports.site import decisions
from tests.review.tables import files_in, review_home
from tests.review.tables import pick as measured_pick
from tests.support.commands import command, pick, rising_home
from tests.support.homes import sessions, table, write_picks
from tests.support.steps import update_site


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    root = tmp_path_factory.mktemp("demo") / "home"
    assert "logs/site/index.html" in command(root, "demo").out
    return root


def words(root, path):
    markup = re.sub(r"(?s)<script.*?</script>", "", (root / "logs/site" / path).read_text("utf-8"))
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", markup)).split())


def data(root, name="decisions"):
    return json.loads((root / "logs/site/data" / f"{name}.js").read_text().partition(" = ")[2].rstrip(";\n"))


def shown_columns(root):
    quarters = [data(root, f"decisions-{quarter}") for quarter in data(root)["quarters"]]
    return {name: [cell for own in quarters for cell in own[name] or []] for name in quarters[0]}


def build(home, picks):
    run_core(home, [write_picks(home.root / "picks.csv", picks)] if picks else [])
    refresh_site(home)


def test_no_link_is_broken_or_leaves_the_folder_and_every_page_is_reached(demo):
    site = demo / "logs/site"
    reached, waiting = set(), [site / "index.html"]
    while waiting:
        page = waiting.pop()
        if page not in reached:
            reached.add(page)
            text = page.read_text("utf-8")
            links = re.findall(r'(?:href|src)="(?!data:)([^"]*)"', text) if page.suffix == ".html" else []
            paths = {unquote(urlsplit(link).path) or page.name for link in links}
            waiting += [(page.parent / path).resolve() for path in paths]
    assert set(site.rglob("*.html")) <= reached <= set(site.rglob("*"))
    listed = table(demo, "site").set_index("path")["bytes"].to_dict()
    assert listed == {path.relative_to(site).as_posix(): path.stat().st_size for path in site.rglob("*.*")}


def test_the_figures_are_those_of_the_tables(demo):
    boards = table(demo, "leaderboards")
    overview = words(demo, "index.html")
    returns = table(demo, "realized_returns")
    assert f"{returns.pnl.count():,} trades came to {returns.pnl.sum():+,.2f} USD" in overview
    for row in boards.query("dimension == 'all'").itertuples():
        interval = f"{row.alpha_low:+.2%} to {row.alpha_high:+.2%}"
        assert f"{row.mean_alpha:+.2%} {interval} {row.hit_rate:.0%} of {row.calls:,}" in overview
    for row in boards.query("dimension == 'source' and own_window").itertuples():
        cells = f"{row.rank} {row.value} {money(row.pnl[0]['amount'], 'USD')} {row.mean_alpha:+.2%}"
        assert cells in words(demo, "leaderboard.html")
    findings = table(demo, "findings")
    assert len(findings) >= 3
    for row in findings.itertuples():
        assert f"{abs(row.cost):,.0f} USD" in words(demo, f"findings/{row.finding_id}.html")
        assert len(data(demo)["findings"][row.finding_id]) == row.calls
    chart = re.search(r'json">(.*?)</script>', (demo / "logs/site/index.html").read_text("utf-8"))[1]
    assert json.loads(chart)["totals"][-1] == pytest.approx(returns.pnl.sum())


def test_an_empty_or_young_home_says_what_it_waits_for(tmp_path):
    home = rising_home(tmp_path, as_of="2024-03-06")
    build(home, [])
    assert "Waiting for the first decision" in words(tmp_path, "index.html")
    assert "weekly_reflection_enabled" in words(tmp_path, "weeks.html")
    build(home, [pick()])
    assert "1 pending: window still open" in words(tmp_path, "index.html")
    assert "waits for the first long or short call" in words(tmp_path, "leaderboard.html")


def test_a_home_of_picks_leads_with_alpha_and_does_not_judge_two_calls(tmp_path):
    build(rising_home(tmp_path), [pick(), pick("AAPL")])
    overview = words(tmp_path, "index.html")
    assert "2 calls beat the market by 5.00% on average, which is too little to judge" in overview
    assert "too early to say whether it is improving" in overview
    assert "held for 5 sessions \N{MIDDLE DOT} against SPY" in overview


def test_the_overview_opens_with_the_money_and_what_to_change(demo):
    points = table(demo, "diagnoses").query("source.isna()").set_index("name")
    opening, _, rest = words(demo, "index.html").partition("Where the money went")
    for name in ("bridge", "payoff", "holds_losers", "max_days"):
        assert points.headline[name] in opening
    assert f"In all {points.amount['bridge']:+,.0f} USD" in rest
    assert not re.search(r"(?i)interval|p-value|significan|variance", opening + rest)


def test_the_overview_names_only_the_rules_that_could_be_tried(tmp_path):
    days = [date(2023, 1, 2) + timedelta(weeks=week) for week in range(50)]
    day_trades = [
        pick("NOPX", date=day, exit_date=day, entry=100, size=1 + week % 3, exit_price=(98, 103)[week % 2])
        for week, day in enumerate(days)
    ]
    build(rising_home(tmp_path), day_trades)
    assert "replayed under other rules (equal sizes). None improved" in words(tmp_path, "index.html")


def test_a_short_calls_alpha_has_one_sign(tmp_path):
    rising_home(tmp_path, as_of="2024-03-18", review_agent={"weekly_reflection_enabled": True})
    command(tmp_path, "run", write_picks(tmp_path / "picks.csv", [pick(rating="Sell")]))
    assert "alpha -5.0%" in words(tmp_path, "weeks/2024-03-11.html")
    assert shown_columns(tmp_path)["alpha"] == [-0.05]


def test_a_row_that_was_set_aside_is_told_beside_the_total(tmp_path):
    trade = {"entry": 100, "size": 1, "exit_date": "2024-03-06"}
    build(
        rising_home(tmp_path),
        [pick(exit_price=104, **trade), pick("AAPL", date="2024-03-044", exit_price=9, **trade)],
    )
    assert (
        "1 row of your files could not be used, and is in no figure here. The first is in picks.csv, row 3"
        in words(tmp_path, "index.html")
    )


def test_a_sources_page_stands_alone(tmp_path):
    build(rising_home(tmp_path), [pick(source="Ann"), pick("NOPE", source="Ann")])
    (path,) = (tmp_path / "logs/site/sources").iterdir()
    page = words(tmp_path, f"sources/{path.name}")
    for part in ("Not ranked", "held for 5 sessions", "against SPY", "Pending: 1 (no prices)"):
        assert part in page


def test_only_columns_that_mean_something_get_a_leaderboard(tmp_path):
    (tmp_path / "firms.csv").write_text(
        "ticker,Sector,Date added,Founded\nNVDA,Chips,2001-11-30,1993\nAAPL,Phones,1982-11-30,1977\n"
    )
    days = sessions("2024-03-04", 4)
    picks = [
        pick(ticker, date=day, weekday=day.weekday(), open_timestamp=n)
        for n, day in enumerate(days)
        for ticker in ("NVDA", "AAPL")
    ]
    build(rising_home(tmp_path, reference={"tickers": "firms.csv"}), picks)
    boards = table(tmp_path, "leaderboards")
    assert set(boards.dimension) == {"all", "source", "rating_change", "Sector", "fields.weekday"}
    assert set(boards.query("dimension == 'fields.weekday'").value) == {
        "Monday",
        "Tuesday",
        "Wednesday",
        "Thursday",
    }


def test_targets_that_cannot_be_checked_say_why(tmp_path):
    build(rising_home(tmp_path), [pick(target=104)])
    assert "Of 1 target, none can be checked" in words(tmp_path, "index.html")


def test_a_weeks_alpha_has_its_own_count_where_some_trades_have_none(tmp_path):
    rising_home(tmp_path, as_of="2024-03-12", review_agent={"weekly_reflection_enabled": True})
    trade = {"entry": 100, "exit_price": 104, "size": 1}
    trades = [pick(exit_date="2024-03-06", **trade), pick("AAPL", exit_date="2024-03-04", **trade)]
    command(tmp_path, "run", write_picks(tmp_path / "picks.csv", trades))
    assert "a mean alpha of +2.00% on 1 of 2" in words(tmp_path, "weeks/2024-03-04.html")
    assert "+2.00% of 1" in words(tmp_path, "weeks.html")


def test_a_site_as_of_a_day_holds_nothing_later(tmp_path):
    trade = pick("AAPL", entry=100, exit_price=120, exit_date="2024-03-18", exit_reason="stop hit")
    build(rising_home(tmp_path), [trade, pick(), pick(date="2024-03-20", thesis="Later on.")])
    assert "stop hit" in str([data(tmp_path), shown_columns(tmp_path)])
    command(tmp_path, "run", "--as-of", "2024-03-13")
    refresh_site(Home.open(tmp_path))
    assert shown_columns(tmp_path)["date"] == ["2024-03-04"] * 2
    assert not re.search("stop hit|2024-03-18", str([data(tmp_path), shown_columns(tmp_path)]))
    for path in ("index.html", "leaderboard.html", "decisions.html"):
        assert "only what was known by 12 March 2024" in words(tmp_path, path)
    prices = data(tmp_path, f"prices-{data(tmp_path)['buckets']['NVDA']}")["NVDA"]
    assert prices["closes"] == [100, 102, 104, 106, 108, 110, 112]


def test_a_large_home_shows_its_newest_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(decisions, "MOST_SHOWN", 3)
    build(rising_home(tmp_path), [pick(date=day) for day in sessions("2024-03-04", 5)])
    assert shown_columns(tmp_path)["date"] == ["2024-03-08", "2024-03-07", "2024-03-06"]
    assert "5 decisions This page holds only the newest 3" in words(tmp_path, "decisions.html")


def test_a_rerun_touches_nothing_and_a_lost_site_comes_back(tmp_path):
    home = rising_home(tmp_path, review_agent={"weekly_reflection_enabled": True})
    command(tmp_path, "run", write_picks(tmp_path / "picks.csv", [pick()]))
    before = files_in(tmp_path / "logs/site")
    command(tmp_path, "run")
    assert files_in(tmp_path / "logs/site") == before
    shutil.rmtree(tmp_path / "logs/site")
    refresh_site(home)
    after = files_in(tmp_path / "logs/site")
    assert {path: content for path, (content, _) in after.items()} == {
        path: content for path, (content, _) in before.items()
    }


def test_a_removed_decision_leaves_no_trace(tmp_path, monkeypatch):
    monkeypatch.setattr("webbrowser.open", bool)
    rising_home(tmp_path, review_agent={"weekly_reflection_enabled": True})
    picks = [pick(), pick("AAPL", source="Whistleblower", thesis="A secret.")]
    command(tmp_path, "run", write_picks(tmp_path / "picks.csv", picks))
    command(tmp_path, "remove", "AAPL")
    assert "out of date. `run` renews them" in command(tmp_path, "site").err
    command(tmp_path, "run")
    assert command(tmp_path, "site").err == ""
    everything = b"".join(content for content, _ in files_in(tmp_path / "logs/site").values())
    assert b"Whistleblower" not in everything
    assert b"A secret" not in everything


def test_the_command_opens_the_site(tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    run_core(rising_home(tmp_path), [write_picks(tmp_path / "picks.csv", [pick()])])
    assert "No browser was found" in command(tmp_path, "site").err
    assert opened == [(tmp_path / "logs/site/index.html").as_uri()]
    assert "1 call beat the market" in words(tmp_path, "index.html")
    command(tmp_path / "mistyped", "site", expect=2)
    assert not (tmp_path / "mistyped").exists()


def test_a_decision_that_is_dated_ahead_shows_once_its_day_has_come(tmp_path, monkeypatch):
    home = review_home(tmp_path, [measured_pick(0), measured_pick(30, alpha=None)], as_of=None)
    for day, shown in [(2, 1), (4, 2)]:
        monkeypatch.setattr(Home, "now", lambda _, day=day: datetime(2024, 4, day, tzinfo=UTC))
        update_site(home)
        assert len(shown_columns(tmp_path)["date"]) == shown


def test_a_statement_follows_the_name_of_its_format(tmp_path):
    trade = measured_pick(0, size=1.0, pnl=5.0, currency="USD", origin_file="trades.csv")
    home = review_home(tmp_path, [trade], as_of=None)
    for name in ("Old name", "New name"):
        note_import(home, "trades.csv", name)
        update_site(home)
        assert f"trades.csv ({name})" in words(tmp_path, "index.html")
