"""The official client, over stdio, against the real command."""

import asyncio
import os
import sys
from contextlib import asynccontextmanager

import pytest
from mcp import Client, StdioServerParameters

from reflection_assets import DecisionLog
from tests.support.commands import command
from tests.support.homes import make_home, table
from tests.support.servers import COMMAND, Process

TOOLS = {
    "get_context",
    "check_pick",
    "log_decision",
    "record_close",
    "list_findings",
    "get_diagnosis",
    "get_leaderboard",
}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    root = tmp_path_factory.mktemp("demo") / "home"
    command(root, "demo")
    return root


@asynccontextmanager
async def connected(root, program=COMMAND):
    """Gives a function that calls a tool, and gives its answer or the text of its error."""
    words = [*map(str, program), "--home", str(root), "mcp"]
    async with Client(
        StdioServerParameters(command=words[0], args=words[1:], env=dict(os.environ))
    ) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            return result.content[0].text if result.is_error else result.structured_content

        listed = (await client.list_tools()).tools
        assert {tool.name: tool.input_schema["additionalProperties"] for tool in listed} == dict.fromkeys(
            TOOLS, False
        )
        yield call


async def use_every_tool(call, trade_id):
    assert "Past analyses of GE" in (await call("get_context", ticker="ge"))["past_context"]
    assert (await call("check_pick", ticker="GE", rating="Buy", fields={"mood": "revenge"}))[
        "verdict"
    ] == "avoid"
    trade = {"ticker": "GE", "trade_date": "2021-12-14", "trade_id": trade_id}
    stated = {"text": "Cheap.", "rating": "Buy", "entry": 57, "size": 10}
    assert [(await call("log_decision", **trade, **stated))["stored"] for _ in range(2)] == [True, False]
    assert await call("record_close", **trade, exit_date="2021-12-16", entry_price=57, exit_price=58) == {
        "recorded": True
    }
    assert any("mood = revenge" in one["text"] for one in (await call("list_findings"))["findings"])
    assert any("Losers are held" in point["text"] for point in (await call("get_diagnosis"))["points"])
    assert (await call("get_leaderboard", by="mood"))["rows"][-1]["value"] == "revenge"


def test_every_tool_works_while_a_run_is_going_and_nothing_is_lost(demo):
    async def session():
        async with connected(demo) as call:
            await use_every_tool(call, "before")
            with Process([*COMMAND, "--home", demo, "run"]) as run:
                rounds = 0
                while run.popen.poll() is None:
                    await use_every_tool(call, rounds := rounds + 1)
                    await asyncio.sleep(0.1)
                assert run.wait() == 0, run.output
            return rounds

    rounds = asyncio.run(session())
    command(demo, "run")
    logged = table(demo, "realized_returns").query("decision_id.str.startswith('2021-12-14:GE#')")
    assert rounds > 1
    assert logged.pnl.tolist() == [pytest.approx(10)] * (rounds + 1)


def test_a_mistake_is_a_tool_error_that_says_what_to_do(demo):
    entries = len(DecisionLog(demo).load_entries())
    day = {"ticker": "GE", "trade_date": "2021-12-01"}

    async def session():
        async with connected(demo) as call:
            assert "not a ticker such as NVDA" in await call("get_context", ticker="General Electric Co")
            assert "date\n  Extra inputs are not permitted" in await call(
                "get_context", ticker="GE", date="2020-01-01"
            )
            assert "Write Buy, Overweight" in await call("check_pick", ticker="GE", rating="Maybe")
            assert "Give rating as" in await call("log_decision", **day, text="Hm.")
            assert "Store it first" in await call(
                "record_close", **day, exit_date="2021-12-02", entry_price=1, exit_price=2
            )
            assert "Write 2024-05-10" in await call("list_findings", as_of="last week")
            assert "Choose from" in await call("get_leaderboard", by="colour")
            assert "Nothing was searched yet" in (await call("list_findings", as_of="2019-01-01"))["note"]

    asyncio.run(session())
    assert len(DecisionLog(demo).load_entries()) == entries


def test_a_date_in_the_future_is_refused_and_a_second_exit_says_what_it_replaced(tmp_path):
    trade = {"ticker": "GE", "trade_date": "2024-03-04"}

    async def session():
        async with connected(make_home(tmp_path).root) as call:
            assert "lies in the future" in await call(
                "log_decision", ticker="GE", trade_date="2095-01-03", text="Rating: Buy"
            )
            await call("log_decision", **trade, text="Rating: Buy", entry=57, size=10)
            return [
                await call("record_close", **trade, exit_date="2024-03-06", entry_price=57, exit_price=price)
                for price in (58, 58, 59)
            ]

    replaced = {"exit_date": "2024-03-06", "entry_price": 57, "exit_price": 58, "fees": None}
    assert [answer.get("replaced") for answer in asyncio.run(session())] == [None, None, replaced]


def test_a_missing_home_or_extra_is_named(demo, tmp_path, monkeypatch):
    assert "is no home" in command(tmp_path / "mistyped", "mcp", expect=2).err
    monkeypatch.delitem(sys.modules, "reflection_assets.mcp_server", raising=False)
    monkeypatch.setitem(sys.modules, "mcp.server", None)
    assert "pip install '.[mcp]'" in command(demo, "mcp", expect=2).err
