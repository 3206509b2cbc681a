import shutil
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from reflection_assets.reports.jinja import markdown_text
from tests.review.tables import pick, review_home, varied_picks, week
from tests.support.fake_anthropic import serving
from tests.support.steps import update_prompt_evaluations, update_weekly_reports

MARKUP = "<script>document.title='x'</script> ![a](http://127.0.0.1:9/a.png) **b** | c"
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    marked = pick(28, "AAPL", "Buy", 0.5, source=MARKUP, text=MARKUP, prompt_version=MARKUP)
    home = review_home(tmp_path_factory.mktemp("home"), [*varied_picks(5, weeks=6), marked], as_of=week(6))
    with pytest.MonkeyPatch.context() as patch, serving(patch) as claude:
        claude.respond = lambda body: f"First.\n\n{MARKUP}"
        return update_weekly_reports(home, [week(5)]), update_prompt_evaluations(home, [week(4)])


@pytest.mark.parametrize(
    "text",
    [
        MARKUP,
        "# Title",
        "- item",
        "1. one",
        "---",
        "===",
        "`a` _b_ snake_case ~~c~~",
        "&amp; \\* [x]: y",
        "> q",
    ],
)
def test_markdown_shows_any_text_as_typed(text):
    opening, inline, _ = MARKDOWN.parse(markdown_text(text))
    assert opening.type == "paragraph_open"
    assert [(child.type, child.content) for child in inline.children] == [("text", text)]


def test_user_text_is_no_markup_in_either_markdown_report(reports):
    for summary in reports:
        html = MARKDOWN.render(summary["markdown"])
        assert "&lt;script&gt;" in html
        assert not any(tag in html for tag in ("<script", "<img", "<a ", "<strong>b"))


@pytest.mark.slow
def test_the_page_stands_alone_in_a_browser(reports, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    mailed = Path(shutil.copy(reports[0]["page"], tmp_path))
    requests = []
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.on("request", lambda request: requests.append(request.url))
        page.goto(mailed.as_uri())
        assert page.locator("script").count() == 0
        assert page.inner_text("body").count(MARKUP) == 3  # the source twice, and the prose
        assert page.locator("blockquote").first.inner_text() == MARKUP.replace(
            "**", ""
        )  # an excerpt has no bold marks
        assert [figure.bounding_box()["height"] > 40 for figure in page.locator("figure").all()] == [True]
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert "calls won" in page.inner_text("h1 + p")
        assert page.locator("rect").count() == 5  # a bar for each week in which calls closed
    assert [url for url in requests if not url.startswith("data:")] == [mailed.as_uri()]
