"""The manual's examples run, and its links and tables are true."""

import re
import shlex
import sys
from datetime import date
from pathlib import Path

import dagster as dg
import pandas as pd
import pytest
import yaml

from reflection_assets import DecisionLog
from reflection_assets.config.config_file import load_settings
from reflection_assets.config.settings import ReviewSettings, Settings
from reflection_assets.decisions.imports.actions import ACTIONS
from reflection_assets.decisions.imports.formats.declaration import COLUMN_NAMES, Format
from tests.support import fake_yahoo
from tests.support.commands import command
from tests.support.homes import ROOT, random_walk, table
from tests.support.manual import FORMATS, PAGE, formats_page, tables_page
from tests.support.receivers import webhook

PAGES = [ROOT / "README.md", ROOT / "tests" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def follow(name, tmp_path, monkeypatch):
    """Does what the page says. Gives the prompts that its picker sent, and what its commands printed."""
    yahoo = fake_yahoo.serving(monkeypatch)
    for seed, ticker in enumerate(("SPY", "NVDA", "AMD")):
        yahoo.bodies[ticker] = fake_yahoo.chart(ticker, random_walk(seed, 350), "2023-06-01")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    prompts, printed = [], ""
    page = (ROOT / "docs" / name).read_text("utf-8")
    for language, title, code in re.findall(r'(?ms)^```(\w+)(?: title="(.*?)")?\n(.*?)^```', page):
        if title:
            Path(title).write_text(code)
        elif language == "python":
            exec(code, {"ask_my_model": lambda prompt: prompts.append(prompt) or "Rating: Buy"})
        else:
            for program, *words in map(shlex.split, code.splitlines()):
                if program == "cd":
                    monkeypatch.chdir(*words)
                else:
                    assert program == "reflection-assets"
                    printed += command(".", *words).out
    return prompts, printed


@pytest.mark.slow
def test_the_example_of_a_replay_runs(tmp_path, monkeypatch, capsys):
    _, printed = follow("replay.md", tmp_path, monkeypatch)
    assert "It changed no call in 50 opportunities" in printed
    assert capsys.readouterr().out == "no evidence 0.0 (0.0, 0.0)\n"
    assert len(table(".", "replays")) == 2
    overview = Path("logs/site/index.html").read_text("utf-8")
    assert "<h1>Memory changed no call: the run was too short for a finding</h1>" in overview
    assert not re.search(r'Waiting for|0.000% to|class="chart"', overview)


@pytest.mark.slow
def test_getting_started_runs_from_top_to_bottom(tmp_path, monkeypatch, capsys):
    prompts, printed = follow("getting-started.md", tmp_path, monkeypatch)
    assert "Past analyses of NVDA" in printed
    assert "Data-centre demand is still rising." in prompts[0]
    assert [entry["date"] for entry in DecisionLog(".").get_pending_entries()] == [str(date.today())]
    assert sorted(table(".", "reflections").author) == ["imported", "rules", "rules", "rules"]
    assert re.search(r"resolved +4.*Overweight", capsys.readouterr().out, re.DOTALL)
    assert list(Path("logs/weekly_reflection").glob("*.html"))


@pytest.mark.slow
def test_the_deployment_page_leads_to_a_delivered_report(tmp_path, monkeypatch):
    page = (ROOT / "docs" / "deployment.md").read_text("utf-8").replace("/srv/tech", str(tmp_path / "tech"))
    files = dict(re.findall(r'(?ms)^```\w+ title="(.*?)"\n(.*?)^```', page))
    init, run = (shlex.split(line) for line in re.findall(r"(?m)^reflection-assets --home (.*)", page))
    yahoo = fake_yahoo.serving(monkeypatch)
    for seed, ticker in enumerate(("SPY", "NVDA")):
        yahoo.bodies[ticker] = fake_yahoo.chart(ticker, random_walk(seed, 350), "2023-06-01")
    monkeypatch.setenv("FUND_DB", url := f"sqlite:///{tmp_path}/fund.db")
    rating = {"date": "2024-03-04", "ticker": "NVDA", "rating": "Buy", "analyst": "Ann", "desk": "tech"}
    pd.DataFrame([rating]).to_sql("ratings", url, index_label="rating_id")

    command(*init)
    config = tmp_path / "tech/config.yaml"
    config.write_text(
        yaml.safe_dump(yaml.safe_load(config.read_text()) | yaml.safe_load(files["config.yaml"]))
    )
    exec(files["definitions.py"], names := {"your_defs": dg.Definitions()})
    dg.Definitions.validate_loadable(names["defs"])
    assert names["defs"].resolve_sensor_def("tech_pending_picks")
    with webhook() as hook:
        monkeypatch.setenv("TECH_DESK_URLS", hook.url)
        command(*run)
    assert [post["title"] for post in hook.posts] == ["tech: summary of a backfill"]


def test_the_tables_page_is_the_schemas():
    assert PAGE.read_text("utf-8") == tables_page()


def test_the_formats_page_lists_every_format_key_column_and_action():
    page = FORMATS.read_text("utf-8")
    assert page == formats_page()
    assert [name for name in (*Format.model_fields, *COLUMN_NAMES, *ACTIONS) if f"`{name}`" not in page] == []


def test_the_settings_page_lists_where_the_shipped_config_differs():
    shipped = load_settings(ROOT / "config.yaml")
    differences = {
        (key, str(value).lower())
        for key, value in shipped.review_agent
        if value != getattr(ReviewSettings(), key)
    }
    page = (ROOT / "docs" / "settings.md").read_text("utf-8")
    assert set(re.findall(r"(?m)^\| `(\w+)` \| \w+ \| (\w+) \|$", page)) == differences
    assert shipped.model_copy(update={"review_agent": ReviewSettings()}) == Settings()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text("utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_every_test_that_the_map_names_exists():
    named = re.findall(r"`([\w/]+\.py)::(test_\w+)`", (ROOT / "tests" / "README.md").read_text("utf-8"))
    assert len(named) > 40
    assert [
        (file, test)
        for file, test in named
        if f"def {test}(" not in (ROOT / "tests" / file).read_text("utf-8")
    ] == []
