"""The site in a real browser, opened from disk."""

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
            reply | reflection | {"reflection": f"{reply['reflection']} {MARKUP}"}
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
    page.get_by_role("link", name="Avoid trades tagged mood = revenge").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Avoid trades tagged mood = revenge")
    link = page.locator("tbody a").first
    call = link.inner_text()
    link.click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("heading", level=2)).to_have_text(call)
    for words in ("mood: revenge", "call on", "The price moved"):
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
    for name in ("source", "generated desk B", "See its decisions."):
        page.get_by_role("link", name=name, exact=True).click()
    own = (table(demo, "decision_entries").source == "generated desk B").sum()
    expect(page.get_by_role("status")).to_contain_text(f"{own} of")


def test_decisions_are_searched_filtered_and_sorted(page, demo):
    calls = table(demo, "decision_entries").merge(
        table(demo, "realized_returns")[["decision_id", "won", "pnl"]]
    )
    wanted = calls[calls.text.str.contains("earnings hype", case=False) & (calls.ticker == "MSFT")]
    visit(page, demo, "decisions.html")
    page.get_by_label("Search").fill("HYPE msft")
    expect(page.get_by_role("status")).to_have_text(f"{len(wanted)} of {len(calls):,} shown")
    page.get_by_label("Result").select_option("lost")
    page.reload()  # the address keeps the filters
    expect(page.get_by_role("status")).to_contain_text(f"{wanted.won.eq(False).sum()} of")
    page.get_by_role("columnheader", name="P&L").click()
    expect(page.locator(".tabulator-row").first).to_contain_text(f"{-wanted.pnl.min():,.2f} USD")
    page.get_by_label("Search").fill("GE")  # also within "revenge"
    lost = calls[(calls.ticker == "GE") & calls.won.eq(False)]
    expect(page.get_by_role("status")).to_have_text(f"{len(lost)} of {len(calls):,} shown")
    page.get_by_label("Search").fill("no such words")
    expect(page.get_by_text("No decision fits.")).to_be_visible()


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
        assert page.locator("main img, main u, main i, a[href^=javascript]").count() == 0, path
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
    expect(page.locator("[data-field=extra]")).to_contain_text("<u>tag</u>: <img")
    assert (page.locator("main img, main u").count(), page.evaluate("window.hit")) == (0, None)


def test_the_rule_of_a_finding_stays_text(page, demo, tmp_path):
    root = shutil.copytree(
        demo, tmp_path / "home", ignore=shutil.ignore_patterns("warehouse", "state", "reflections")
    )
    picks = root / "data/sample/picks.csv"
    picks.write_text(picks.read_text().replace("revenge", "<img src=x>"))
    command(root, "run", picks)
    page.goto((root / "logs/site/index.html").as_uri())
    page.get_by_role("link", name="Avoid trades tagged mood = ‹img src=x›").click()
    assert page.locator("img").count() == 0
