"""The site in a real browser, opened from disk."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.support.browser import browser_page
from tests.support.commands import command, pick, rising_home
from tests.support.fake_anthropic import default_text, serving
from tests.support.homes import EVERY_SWITCH, sessions, table, write_picks

MARKUP = "</script><img src=x onerror=window.hit=1>\"'&amp; **b** [l](javascript:window.hit=1) {{7*7}}"
NAMES = [MARKUP, "W" * 90, "שלום עולם 12", "../../up", "__proto__"]


@pytest.fixture(scope="module")
def browser():
    with browser_page(1200, 900) as page:
        page.set_default_timeout(30_000)
        yield page


@pytest.fixture
def page(browser):
    """Any error of a script, and any request that leaves the disk, fails the test."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: message.type == "error" and faults.append(message.text),
        "request": lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url),
    }
    for event, listener in listeners.items():
        browser.on(event, listener)
    browser.set_viewport_size({"width": 1200, "height": 900})
    yield browser
    for event, listener in listeners.items():
        browser.remove_listener(event, listener)
    assert faults == []


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The home. Its site is moved away, as if it had been mailed."""
    root = tmp_path_factory.mktemp("demo") / "home"
    command(root, "demo")
    shutil.move(root / "logs/site", root.parent / "mailed")
    return root


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """Markup is in every field that people or models fill, and in a finding."""
    root = tmp_path_factory.mktemp("hostile")
    (root / "sectors.csv").write_text("ticker,<i>Sector</i>\nNVDA,<img src=x>\nAAPL,<b>x</b>\n")
    settings = {
        "reference": {"tickers": "sectors.csv"},
        "llm": {"provider": "anthropic", "batch_threshold": None},
    }
    rising_home(root, as_of="2024-04-29", review_agent=EVERY_SWITCH, **settings)
    texts = {"thesis": MARKUP, "prompt_version": MARKUP[:40], "account": MARKUP[:40], "conviction": 0.9}
    picks = [
        pick(
            ticker,
            "Sell" if place % 3 else "Buy",
            day,
            source=name,
            **texts,
            **{"<u>tag</u>": f"<img src={place % 3}>"},
        )
        for place, (day, name) in enumerate(
            (day, name) for day in sessions("2024-03-04", 34) for name in NAMES
        )
        for ticker in (["NVDA"] if place % 2 else ["AAPL"])
    ]
    reflection = {"lesson": MARKUP, "source_type": "factual"}

    def respond(body):
        reply = default_text(body)
        return (
            reply | reflection | {"thesis": f"{reply['thesis']} {MARKUP}"}
            if isinstance(reply, dict)
            else f"In prose.\n\n{MARKUP}"
        )

    with pytest.MonkeyPatch.context() as patch, serving(patch) as claude:
        claude.respond = respond
        command(root, "run", write_picks(root / "picks.csv", picks))
    return root / "logs/site"


def visit(page, demo, path):
    page.goto((demo.parent / "mailed" / path).as_uri())


def test_a_reader_goes_from_the_answer_to_a_finding_and_to_one_of_its_calls(page, demo):
    visit(page, demo, "index.html")
    assert page.locator(".chart svg").count() == page.locator(".chart").count() == 4
    page.get_by_role("link", name="Avoid trades tagged mood = revenge").first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Avoid trades tagged mood = revenge")
    link = page.locator("tbody a").first
    call = link.inner_text()
    link.click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("heading", level=2)).to_have_text(call)
    for words in ("moodrevenge", "Size", "Closed2021", "call on", "The price moved"):
        expect(dialog).to_contain_text(words)
    expect(dialog.locator("svg")).to_contain_text("entryexit")
    page.keyboard.press("Escape")
    calls = table(demo, "findings").set_index("text").filter(like="revenge", axis=0).calls.item()
    expect(page.get_by_role("status")).to_contain_text(f"{calls} of")


def test_the_leaderboard_leads_to_each_horizon_column_and_source(page, demo):
    visit(page, demo, "index.html")
    for name in ("Leaderboard", "21 sessions", "mood"):
        page.get_by_role("link", name=name, exact=True).click()
    expect(page.locator("tbody tr").last).to_contain_text("revenge")
    for name in ("source", "generated desk B"):
        page.get_by_role("link", name=name, exact=True).click()
    page.get_by_role("link", name=re.compile(r"its \d+ decisions")).click()
    own = (table(demo, "decision_entries").source == "generated desk B").sum()
    expect(page.get_by_role("status")).to_contain_text(f"{own} of")


def test_decisions_are_searched_filtered_and_sorted(page, demo):
    calls = table(demo, "decision_entries").merge(
        table(demo, "realized_returns")[["decision_id", "won", "pnl"]]
    )
    wanted = calls[calls.text.str.contains("earnings hype", case=False) & (calls.ticker == "MSFT")]
    visit(page, demo, "decisions.html")
    page.get_by_label("Search").fill("HYPE msft")
    expect(page.get_by_role("status")).to_contain_text(f"{len(wanted)} of {len(calls):,} shown")
    page.get_by_label("Result").select_option("lost")
    page.reload()  # the address keeps the filters
    expect(page.get_by_role("status")).to_contain_text(f"{wanted.won.eq(False).sum()} of")
    page.get_by_role("columnheader", name="P&L").click()
    expect(page.locator(".tabulator-row").first).to_contain_text(f"{-wanted.pnl.min():,.2f} USD")
    page.get_by_label("Search").fill("GE")  # also within "revenge"
    lost = calls[(calls.ticker == "GE") & calls.won.eq(False)]
    expect(page.get_by_role("status")).to_contain_text(f"{len(lost)} of {len(calls):,} shown")
    page.get_by_label("Search").fill("no such words")
    expect(page.get_by_text("No decision fits.")).to_be_visible()


def test_each_figure_of_the_journal_leads_to_the_trades_that_add_up_to_it(page, demo):
    visit(page, demo, "index.html")
    page.locator(".months a").first.click()
    expect(page.locator(".days table:visible")).to_have_id("month-2019-01")
    figures = {".days table:visible caption a": "", "#results .panels > div:nth-child(2) .bars a": "b"}
    for where, amount in figures.items():
        link = page.locator(where).first
        total = (link.locator(amount) if amount else link).inner_text().split(" over")[0]
        link.click()
        expect(page.get_by_role("status")).to_contain_text(f"came to {total}.")
        page.go_back()
    for place in range(page.locator(".one-sided a").count()):
        trades = page.locator(".one-sided a b").nth(place).inner_text().split()[0]
        page.locator(".one-sided a").nth(place).click()
        expect(page.get_by_role("status")).to_contain_text(re.compile(f"^{trades} of"))
        page.go_back()
    habit = table(demo, "diagnoses").query("name == 'holds_losers'").iloc[0]
    page.locator("#holds_losers a").click()
    expect(page.get_by_role("status")).to_contain_text(
        f"The {habit.calls} that won or lost came to {habit.amount:+,.2f} USD"
    )


def test_a_search_finds_a_phrase_a_finding_and_a_source(page, demo):
    calls = table(demo, "decision_entries")
    finding = table(demo, "findings").iloc[0]
    visit(page, demo, "decisions.html")
    for words, number in {
        '"earnings hype"': calls.text.str.contains("earnings hype", case=False).sum(),
        '"hype earnings"': 0,
        finding.finding_id: finding.calls,
        "desk A": (calls.source == "generated desk A").sum(),
    }.items():
        page.get_by_label("Search").fill(words)
        expect(page.get_by_role("status")).to_contain_text(re.compile(f"^{number} of"))
    expect(page.locator(".tabulator-row").first).to_contain_text("generated desk A")


def test_back_closes_a_trade_and_stays_in_decisions(page, demo):
    visit(page, demo, "index.html")
    page.get_by_role("link", name="Decisions", exact=True).click()
    for close in (page.go_back, lambda: page.keyboard.press("Escape")):
        page.locator(".tabulator-row").first.click()
        expect(page.get_by_role("dialog")).to_be_visible()
        close()
        expect(page.get_by_role("dialog")).to_be_hidden()
        expect(page).to_have_url(re.compile("decisions.html$"))
    page.go_back()
    expect(page).to_have_url(re.compile("index.html$"))


def test_a_coin_is_found_by_its_pair_and_its_pnl_fits_a_phone(page, tmp_path):
    rising_home(tmp_path)
    trade = {"entry": 2000, "size": 1, "exit_date": "2024-03-05", "currency": "USDT"}
    trades = [
        pick("ETH-USD", exit_price=1999.9999899, **trade),
        pick("SOL-USD", exit_price=1340.875, **trade),
    ]
    command(tmp_path, "run", write_picks(tmp_path / "trades.csv", trades))
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((tmp_path / "logs/site/decisions.html").as_uri())
    cells = page.locator(".tabulator-cell[tabulator-field=pnl]")
    expect(cells).to_have_text(["-0.0000101 USDT", "-659.13 USDT"])
    fits = "cell.scrollWidth <= cell.clientWidth && cell.getBoundingClientRect().right <= 390"
    assert cells.evaluate_all(f"all => all.every(cell => {fits})")
    page.get_by_label("Search").fill("ETH/USDT")
    expect(cells).to_have_count(1)


def test_every_source_can_be_found_and_the_board_sorted(page, tmp_path):
    rising_home(tmp_path)
    picks = [pick(rating="Buy" if number else "Sell", source=f"Firm {number}") for number in range(10)]
    picks += [pick(rating="Hold", source="Fence sitter"), pick("NOPE", source="Unpriced")]
    command(tmp_path, "run", write_picks(tmp_path / "picks.csv", picks))
    page.goto((tmp_path / "logs/site/leaderboard.html").as_uri())
    for _ in range(2):
        page.get_by_role("columnheader", name="Mean alpha").click()
    expect(page.locator("tbody tr").first).to_contain_text("Firm 0")
    page.get_by_label("Find a name").fill("unpr")
    expect(page.locator("tbody tr:visible")).to_have_text([re.compile(r"Unpriced.*1 \(no prices\)")])


def test_a_week_leads_to_its_calls_and_findings(page, demo):
    visit(page, demo, "index.html")
    page.get_by_role("link", name="Read the review of the week").click()
    expect(page.locator("h1 + p strong")).to_have_text(re.compile(r"\d+ of \d+ calls made money."))
    page.get_by_role("link", name=re.compile("^F-")).first.click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Avoid")
    page.go_back()
    link = page.locator("li strong a").last
    call = link.inner_text()
    link.click()
    expect(page.get_by_role("dialog").get_by_role("heading", level=2)).to_have_text(call)


def test_weeks_lead_to_the_one_before_and_the_next(page, demo):
    visit(page, demo, "weeks.html")
    page.get_by_role("link", name="2021-06-07").click()
    expect(page.get_by_role("heading", name="Prompt evaluation")).to_be_visible()
    for way, title in (("next", "14 June 2021 to"), ("prev", "7 June 2021 to"), ("prev", "31 May 2021 to")):
        page.locator(f"a[rel={way}]").click()
        expect(page.get_by_role("heading", level=1)).to_contain_text(title)


def test_the_models_prose_has_a_section_that_says_who_wrote_it(page, hostile):
    page.goto((hostile / "weeks/2024-04-22.html").as_uri())
    expect(page.get_by_role("heading", name="The model's reading")).to_be_visible()
    assert f"In prose.\n\n{MARKUP}\n\nWritten by a model" in page.inner_text("article")


def test_any_text_stays_text_and_fits_a_phone(page, hostile):
    page.set_viewport_size({"width": 390, "height": 800})
    pages = sorted(hostile.rglob("*.html"))
    assert len(list(hostile.glob("sources/*"))) == len(NAMES)
    for path in pages:
        page.goto(path.as_uri())
        assert page.locator("main img, main u, main :not(.bars a) > i, a[href^=javascript]").count() == 0, (
            path
        )
        assert page.evaluate("[window.hit, document.documentElement.scrollWidth]") == [None, 390], path
        assert page.locator(".chart:has(script)").count() == 0, path  # each was drawn
    page.goto((hostile / "leaderboard.html").as_uri())
    assert MARKUP[:40] in page.inner_text("table")


def test_a_decision_shows_its_texts_as_typed(page, hostile):
    page.goto((hostile / "decisions.html").as_uri())
    page.get_by_label("Search").fill("onerror")
    page.get_by_label("Result").select_option("won")
    page.locator(".tabulator-row").first.click()
    expect(page.locator("[data-field=thesis]")).to_have_text(MARKUP)
    expect(page.locator("[data-field=reflection]")).to_contain_text("<img src=x")
    expect(page.locator("#own")).to_contain_text("<u>tag</u><img")
    assert (page.locator("main img, main u").count(), page.evaluate("window.hit")) == (0, None)


def test_the_rule_of_a_finding_stays_text(page, demo, tmp_path):
    root = shutil.copytree(
        demo, tmp_path / "home", ignore=shutil.ignore_patterns("warehouse", "state", "reflections")
    )
    picks = root / "data/sample/picks.csv"
    picks.write_text(picks.read_text().replace("revenge", "<img src=x>"))
    command(root, "run", picks)
    page.goto((root / "logs/site/index.html").as_uri())
    page.get_by_role("link", name="Avoid trades tagged mood = ‹img src=x›").first.click()
    assert page.locator("img").count() == 0
