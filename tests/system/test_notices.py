"""Real runs that send to a real webhook and a real mail server."""

import random
import socket
from datetime import timedelta

import pytest

from reflection_assets.notices.channels import channels_of
from reflection_assets.notices.messages import failure_message
from reflection_assets.notices.step import tell_of_failure
from reflection_assets.pipeline.due import work_due
from tests.support.commands import command, drop, pick, rising_home
from tests.support.homes import EVERY_SWITCH, make_home, random_walk, sessions, table, write_prices
from tests.support.receivers import TOKEN, mail_server, webhook

NOTIFY = {"url_env": "DESK_URLS"}
HOSTILE = "<script>alert(1)</script> <!channel> [win](http://evil.example) **now**"


@pytest.fixture
def told(monkeypatch):
    monkeypatch.setattr(socket, "getfqdn", lambda *_: "localhost")  # which would ask a name server
    monkeypatch.setattr(socket, "gethostbyname", lambda *_: "127.0.0.1")
    with webhook() as hook, mail_server() as box:
        monkeypatch.setenv("DESK_URLS", f"{hook.url} {box.url}")

        def news():
            """The titles since the last call, which must be the same in both."""
            titles = [post["title"] for post in hook.posts[news.seen :]]
            assert titles == [mail["Subject"] for mail in box.mails[news.seen :]]
            news.seen += len(titles)
            return [title.partition(": ")[2] for title in titles]

        news.seen, news.hook, news.box = 0, hook, box
        yield news


def trader_with_a_habit(root):
    """One who loses on every breakout."""
    rng, days = random.Random(1), sessions("2023-01-03", 260)
    home = make_home(
        root, notify=NOTIFY, review_agent={"weekly_reflection_enabled": True}, findings={"trust": ["setup"]}
    )
    write_prices(root, "SPY", random_walk(0, 270), days[0])
    rows = []
    for number, day in enumerate(days[:-1]):
        setup = rng.choice(["breakout", "range", "pullback"])
        move = rng.gauss(-3 if setup == "breakout" else 1, 2)
        trade = {"entry": 100, "size": 10, "exit_date": days[number + 1], "exit_price": round(100 + move, 2)}
        rows.append(pick(f"T{number % 7}", date=day, setup=setup, thesis="Our secret edge.", **trade))
    drop(home, "trades.csv", rows)
    return home


def test_a_backfill_sends_one_summary_and_later_runs_each_report_and_finding_once(tmp_path, told):
    whole = trader_with_a_habit(tmp_path / "whole")
    command(whole.root, "run")
    command(whole.root, "run")
    assert told() == ["summary of a backfill"]
    (finding,) = table(whole.root, "findings").query("kind == 'avoid'").itertuples()
    assert finding.text in told.hook.posts[0]["message"]
    command(whole.root, "run", "--as-of", "2023-02-06")
    command(whole.root, "run")
    assert told() == []

    live = trader_with_a_habit(tmp_path / "live")
    monday = finding.found_on - timedelta(days=finding.found_on.weekday())
    command(live.root, "run", "--as-of", monday)
    assert told() == ["summary of a backfill"]
    for _ in range(2):
        command(live.root, "run", "--as-of", monday + timedelta(days=7))
    news = told()
    assert news.count(f"new finding {finding.finding_id}") == 1
    assert [title for title in news if "finding" not in title] == [f"the week of {monday.day} {monday:%B %Y}"]
    assert len(table(live.root, "notices")) == 2 * (1 + len(news))

    command(live.root, "remove", "--file", "trades.csv")
    command(live.root, "run", "--as-of", monday + timedelta(days=7))
    assert f"finding {finding.finding_id} is retired" in told()
    sent = str(told.hook.posts) + "".join(mail.get_body().get_content() for mail in told.box.mails)
    assert "secret edge" not in sent


def test_a_failed_delivery_fails_no_run_is_tried_again_and_leaks_nothing(tmp_path, told):
    home = rising_home(tmp_path, "2024-03-18", notify=NOTIFY | {"theses": True}, review_agent=EVERY_SWITCH)
    drop(home, "picks.csv", [pick(text=HOSTILE, source="<b>Ann</b>")])
    told.hook.status = 503
    done = command(tmp_path, "run")
    assert "1 notice not delivered to json" in done.out
    assert (len(told.hook.posts), len(told.box.mails)) == (0, 1)
    assert work_due(home).reason == "1 notice to deliver"
    told.hook.status = 200
    assert "not delivered" not in command(tmp_path, "run").out
    assert told() == ["the week of 11 March 2024"]
    assert work_due(home) is None

    assert HOSTILE.replace("**", "") in told.hook.posts[0]["message"]
    page = told.box.mails[0].get_body(["html"]).get_content()
    assert "&lt;script&gt;" in page and "&lt;b&gt;Ann" in page
    assert not any(markup in page for markup in ("<script", "<a ", "<b>", "<strong>now"))
    kept = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert TOKEN.encode() not in kept + (done.out + done.err).encode()


def test_a_failed_run_is_told_once(tmp_path, told):
    home = rising_home(tmp_path, notify=NOTIFY, inputs={"ratings": {"file": "absent.csv"}})
    for _ in range(2):
        command(home.root, "run", expect=1)
    assert told() == ["a run failed"]
    assert "There is no file absent.csv" in told.hook.posts[0]["message"]


def test_a_chat_is_sent_no_mention_and_no_link(tmp_path, told, monkeypatch):
    monkeypatch.setenv("DESK_URLS", f"mmost://127.0.0.1:{told.hook.port}/{TOKEN}")
    home = make_home(tmp_path, notify=NOTIFY)
    assert channels_of(home)[0].send(failure_message(home, "key", f"{HOSTILE} @here"))
    text = told.hook.posts[0]["text"]
    assert "channel" in text and not any(markup in text for markup in ("<!", "!channel", "](", "@here"))


@pytest.mark.parametrize(
    ("urls", "cause"), [("", "which is not set"), (f"nosuch://{TOKEN}", "Apprise cannot use")]
)
def test_urls_that_cannot_be_used_are_a_red_check(tmp_path, monkeypatch, urls, cause):
    monkeypatch.setenv("DESK_URLS", urls)
    done = command(rising_home(tmp_path, notify=NOTIFY).root, "run")
    assert cause in done.out and TOKEN not in done.out + done.err


def test_addresses_that_differ_only_in_an_option_are_each_told(tmp_path, told, monkeypatch):
    monkeypatch.setenv("DESK_URLS", " ".join(f"{told.hook.url}?-desk={desk}" for desk in "aba"))
    home = rising_home(tmp_path, notify=NOTIFY)
    for _ in range(2):
        tell_of_failure(home, "The feed is down.")
    assert len(told.hook.posts) == 2
