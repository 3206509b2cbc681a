"""The wheel, built from the sdist and installed outside the checkout."""

import asyncio
import json
import os
import subprocess
import sys
import sysconfig
import tarfile
import venv
import zipfile
from pathlib import Path

import pytest

from tests.agents.test_mcp import connected, use_every_tool
from tests.exports.samples import mt4_statement
from tests.support.homes import ROOT, table
from tests.support.receivers import webhook
from tests.support.servers import dagster_ui, graphql

PROMPTS = sorted(path.name for path in (ROOT / "prompts").glob("*.md"))


def run(*command, cwd):
    done = subprocess.run([str(word) for word in command], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def command(dist, tmp_path_factory):
    """In a new environment that borrows this one's dependencies, but not its link to the checkout."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=os.name == "posix")
    python, wheel = folder / "bin/python", next(dist.glob("*.whl"))
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        "--no-index",
        wheel,
        cwd=folder,
    )
    (next(folder.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    imported = run(python, "-c", "import reflection_assets; print(reflection_assets.__file__)", cwd=folder)
    assert Path(imported).is_relative_to(folder)
    return folder / "bin/reflection-assets"


def test_the_distributions_hold_the_product_and_nothing_of_a_home(dist):
    with zipfile.ZipFile(next(dist.glob("*.whl"))) as wheel:
        names = [name for name in wheel.namelist() if ".dist-info/" not in name]
    bundled = {name.removeprefix("reflection_assets/bundled/") for name in names if "/bundled/" in name}
    assert bundled == {
        *(f"prompts/{name}" for name in PROMPTS),
        *(f"data/sample/{name}" for name in ("README.md", "picks.csv", "prices.csv")),
        *("config.yaml", "dagster.yaml", "workspace.yaml"),
    }
    assert all(name.startswith("reflection_assets/") for name in names)
    with tarfile.open(next(dist.glob("*.tar.gz"))) as sdist:
        names += [name.partition("/")[2] for name in sdist.getnames() if "/tests/fixtures/" not in name]
    assert not [name for name in names if name.endswith((".pyc", ".parquet", ".db", ".jsonl", ".lock"))]
    assert all(name.startswith("data/sample/") for name in names if name.startswith(("data/", "logs/")))


def test_the_demo_runs(command, tmp_path):
    ending = run(command, "demo", cwd=tmp_path).partition("Findings, the costliest first")[2]
    assert all(
        habit in ending for habit in ("mood = revenge", "earnings hype", "5-session move", "Avoid: this call")
    )
    assert "Avoid trades tagged setup = fade" in ending
    assert "Favour trades tagged setup = breakout" in ending
    assert sum(-(-len(line) // 80) or 1 for line in ending.splitlines()) <= 30  # one window
    home = tmp_path / "demo-home"
    assert list(home.glob("logs/weekly_reflection/*.html"))
    assert (home / "logs/site/static/vendor/plot.umd.min.js").is_file()

    assert "Losers are held" in run(command, "--home", home, "diagnose", cwd=tmp_path)

    async def session():
        async with connected(home, [command]) as call:
            await use_every_tool(call, "first")

    asyncio.run(session())
    (tmp_path / "mine.py").write_text("def pick(brief):\n    return 'Rating: Buy'\n")
    assert "It changed no call" in run(
        command, "--home", home, "replay", "--picker", "mine:pick", cwd=tmp_path
    )
    stand_in = "from reflection_assets.tradingagents import *; print(TradingMemoryLog().load_entries())"
    assert run(command.with_name("python"), "-c", stand_in, cwd=tmp_path) == "[]\n"


def test_a_statement_is_read_in_a_bucket_and_its_report_is_sent(command, tmp_path, s3, monkeypatch):
    (tmp_path / "statement.htm").write_text(mt4_statement())
    run(command, "--home", s3.url, "init", cwd=tmp_path)
    settings = "prices: {source: prices.csv}\nreview_agent: {weekly_reflection_enabled: true}\n"
    settings += "notify: {url_env: URLS}"
    s3.upload(f"{s3.url}/config.yaml", settings)
    s3.upload(f"{s3.url}/prices.csv", "date,ticker,close\n2024-03-04,SPY,100\n")
    with webhook() as hook:
        monkeypatch.setenv("URLS", hook.url)
        printed = run(
            command, "--home", s3.url, "run", "statement.htm", "--as-of", "2024-03-11", cwd=tmp_path
        )
    assert "2 trades, +1,970 JPY: equal to the statement" in printed
    assert [post["title"] for post in hook.posts] == ["tech: the week of 4 March 2024"]
    s3.new_machine()
    assert json.loads(run(command, "--home", s3.url, "status", "--json", cwd=tmp_path))["resolved"] == 2
    assert [path.name for path in tmp_path.iterdir() if "s3" in path.name] == []


def test_init_run_and_ui_work(command, tmp_path):
    run(command, "init", cwd=tmp_path)
    assert sorted(path.name for path in (tmp_path / "prompts").iterdir()) == PROMPTS
    config = tmp_path / "config.yaml"
    config.write_text(config.read_text().replace("source: yahoo", "source: prices.csv"))
    rows = [f"2024-03-{day:02d},{name},{100 + day}" for day in (4, 5, 6, 7, 8, 11) for name in ("AAA", "SPY")]
    (tmp_path / "prices.csv").write_text("\n".join(["date,ticker,close", *rows]))
    (tmp_path / "picks.csv").write_text("date,ticker,rating\n2024-03-04,AAA,Buy\n")

    results = json.loads(run(command, "run", "picks.csv", "--as-of", "2024-03-18", "--json", cwd=tmp_path))

    assert results["assets"]["weekly_reports"]["closed"] == 1
    assert table(tmp_path, "realized_returns")["raw_return"].tolist() == [pytest.approx(111 / 104 - 1)]
    with dagster_ui([command, "ui"], cwd=tmp_path) as ui:
        runs = graphql(ui.url, "{ runsOrError { ... on Runs { results { jobName } } } }")["runsOrError"]
        assert "weekly_review" in {listed["jobName"] for listed in runs["results"]}
