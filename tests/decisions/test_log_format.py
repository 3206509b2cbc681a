"""The log's text: what is written, what is read back, and what a damaged log does."""

import os
import random
from datetime import UTC, date, datetime

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from reflection_assets import DecisionLog, InputError
from reflection_assets.decisions.log.file import LogFile, decode_log
from reflection_assets.decisions.log.format import (
    SEPARATOR,
    LogEntry,
    Outcome,
    parse_log,
    splice,
    with_outcome,
    write_entry,
)
from reflection_assets.decisions.log.notes import make_notes
from reflection_assets.domain.limits import MAX_ENTRY_CHARS
from tests.support.commands import entry

TAG = "[2024-05-10 | AAPL | Sell | pending]"
PIECES = [SEPARATOR, TAG, "REFLECTION:", "reflection:", "DECISION:", "<!-- meta {} -->", "-->", "--"]
PIECES += ["\n", "\n\n", "\r\n", "\r", "\\", " ", "\t", "\0", "a\0" * 40, "\ufeff", "\u2028", "é", "卖", "|"]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=8), max_size=12).map("".join)
figures = st.integers(-999, 9999).map(lambda tenths: float(f"{tenths}e-3"))
outcomes = st.builds(Outcome, figures, st.none() | figures, st.integers(0, 2520), texts)
entries = st.builds(
    LogEntry,
    st.dates(date(1970, 1, 1), date(2099, 12, 31)),
    st.sampled_from(["NVDA", "BRK-B", "^GSPC", "M&M.NS"]),
    st.sampled_from(["Buy", "Hold", "Underweight", "REVIEW"]),
    texts,
    st.builds(
        make_notes,
        source=texts,
        prompt_version=st.none() | texts,
        lessons_shown=st.none() | st.lists(texts, max_size=2),
        time=st.none() | st.just(datetime(2024, 5, 10, 21, tzinfo=UTC)),
    ),
    st.none() | outcomes,
)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
FUZZ_ROUNDS = int(os.environ.get("LOG_FUZZ_ROUNDS", 1500))


def test_a_plain_decision_is_written_byte_for_byte(tmp_path):
    text = "Rating: Buy\nTicker: NVDA\nConviction: 8/10\nEntry: 950 | Exit: 1180 | Stop: 850\n\nDemand."
    assert DecisionLog(tmp_path).store_decision("NVDA", "2026-05-15", text, rating="Buy", conviction=0.8)
    written = (tmp_path / "data/reflections/decision_log.md").read_bytes().decode()
    assert written == f"[2026-05-15 | NVDA | Buy | pending]\n\nDECISION:\n{text}\n\n<!-- ENTRY_END -->\n\n"
    assert with_outcome(written, parse_log(written).entries[0], Outcome(0.052, 0.018, 5, "Right.")) == (
        f"[2026-05-15 | NVDA | Buy | +5.2% | +1.8% | 5d]\n\nDECISION:\n{text}\n\n"
        "REFLECTION:\nRight.\n\n<!-- ENTRY_END -->\n\n"
    )


def test_what_the_format_has_no_place_for_is_one_comment(tmp_path):
    DecisionLog(tmp_path).store_decision("NVDA", "2024-05-10T17:00-04:00", "Buy", source="a --> b")
    assert (tmp_path / "data/reflections/decision_log.md").read_text().splitlines()[:3] == [
        "[2024-05-10 | NVDA | Buy | pending]",
        r'<!-- meta {"source":"a -\u002d\u003e b","time":"2024-05-10T21:00:00Z"} -->',
        "",
    ]


@seeded
@given(st.lists(entries, max_size=3))
@example([LogEntry(date(2024, 5, 10), "A", "Buy", "a\0" * 3000)])
def test_any_entries_survive_a_round_trip_through_bytes(written):
    log = parse_log(decode_log("".join(map(write_entry, written)).encode()))
    assert (log.entries, log.problems) == (written, [])


@seeded
@given(entries, st.none() | outcomes, st.sampled_from(["\n", "\r\n"]))
def test_a_rewrite_changes_the_outcome_alone(written, outcome, newline):
    content = f"# Mine\n\n{write_entry(written)}A note.\n".replace("\n", newline)
    [before] = parse_log(content).entries
    rewritten = splice(content, [(before, with_outcome(content, before, outcome))])
    expected = LogEntry(written.date, written.ticker, written.rating, written.text, written.notes, outcome)
    assert rewritten == f"# Mine\n\n{write_entry(expected)}A note.\n".replace("\n", newline)


def test_a_decision_that_quotes_the_log_is_one_entry(tmp_path):
    text = f"As I wrote:\n\n{TAG}\n\nDECISION:\nSell.\n\nREFLECTION:\nWrong.\n\n{SEPARATOR}\n\nStill."
    assert DecisionLog(tmp_path).store_decision("NVDA", "2024-05-10", text)
    assert [found["decision"] for found in DecisionLog(tmp_path).load_entries()] == [text]
    assert DecisionLog(tmp_path).store_decision("AAPL", "2024-05-10", "Sell.")


def test_zeros_in_a_thesis_do_not_make_the_log_utf16(tmp_path):
    log, pasted = DecisionLog(tmp_path), "Buy it. ".encode("utf-16-le").decode() * 300
    log.store_decision("NVDA", "2024-05-10", pasted)
    log.store_decision("AAPL", "2024-05-10", "Sell")
    assert [found["decision"] for found in DecisionLog(tmp_path).load_entries()] == [pasted, "Sell"]


def test_zeros_before_the_first_entry_do_not_either():
    content = "# a\0" * 200 + "\n\n" + entry()
    assert decode_log(content.encode()) == content


def test_an_entry_at_the_size_limit_is_stored_whole_and_a_longer_one_refused(tmp_path):
    log, longest = DecisionLog(tmp_path), "REFLECTION:\n".ljust(MAX_ENTRY_CHARS, "x")
    log.store_decision("NVDA", "2024-05-10", longest)
    with pytest.raises(InputError, match="1,000,001 characters; the limit is 1,000,000"):
        log.store_decision("AAPL", "2024-05-10", longest + "x")
    assert [found["decision"] for found in log.load_entries()] == [longest]
    [problem] = parse_log(entry(text="x" * (MAX_ENTRY_CHARS + 1))).problems
    assert "the limit is 1,000,000" in problem.cause


@pytest.mark.parametrize(
    ("faulty", "cause"),
    [
        (entry("2024-13-04 | NVDA | Buy | pending"), "not a date"),
        (entry("2024-03-04 | Nvidia Corp | Buy | pending"), "not a ticker"),
        (entry("2024-03-04 | NVDA | Buy | done"), "neither in `pending`"),
        (entry("2024-03-04 | NVDA | Buy | 0.05 | +1.0% | 5d"), "not a return"),
        (entry("2024-03-04 | NVDA | Buy | +5.0% | +1.0% | 2w"), "not a holding period"),
        (entry().replace("DECISION:", "Decided"), "not followed by a line DECISION:"),
        (entry().replace(SEPARATOR, ""), "does not end with"),
        (entry().replace("]\n", ']\n<!-- meta {"conviction":8} -->\n'), "conviction"),
    ],
)
def test_a_faulty_entry_is_named_by_its_line_and_spares_its_neighbours(faulty, cause):
    log = parse_log(entry(text="Before") + faulty + entry(text="After"))
    assert [found.text for found in log.entries] == ["Before", "After"]
    assert [(problem.row, cause in problem.cause) for problem in log.problems] == [(8, True)]


def test_a_separator_under_a_tag_is_not_its_comment():
    log = parse_log(entry().replace("]\n", f"]\n{SEPARATOR}"))
    assert (log.entries, len(log.problems)) == ([], 2)


def mutated(rng, data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 6)):
        at, length = rng.randrange(len(data) + 1), rng.choice([0, 1, 2, 30])
        elsewhere = rng.randrange(len(data) + 1)
        insert = [b"", rng.randbytes(length), rng.choice(PIECES).encode(), data[elsewhere : elsewhere + 80]]
        data[at : at + length] = rng.choice(insert)
    return bytes(data)


@pytest.mark.slow
def test_a_mutated_log_never_raises_and_a_rewrite_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    clean = "# Café\n\n" + entry() + "A note.\n\n" + entry(text="Stop: 5\n\\REFLECTION:")
    clean = clean.replace("]\n", ']\n<!-- meta {"source":"Ann"} -->\n', 1)
    clean += entry("2024-03-05 | AAPL | Sell | -1.0% | n/a | 5d | resolved:2024-03-12", reflection="Right.")
    forms = [clean.encode(name) for name in ("utf-8", "utf-8-sig", "cp1252", "utf-16")]
    forms.append(clean.replace("\n", "\r\n").encode())
    rng, file, outcome, rewritten = (
        random.Random(1),
        LogFile(tmp_path / "log.md"),
        Outcome(0.1, 0, 5, "So."),
        0,
    )

    def resolve(log):
        pending = [found for found in log.entries if not found.outcome]
        return splice(log.content, [(found, with_outcome(log.content, found, outcome)) for found in pending])

    for _ in range(FUZZ_ROUNDS):
        file.path.write_bytes(data := mutated(rng, rng.choice(forms)))
        before = file.read()
        rewritten += file.rewrite(resolve)
        after = file.read()
        assert [(found.decision_id, found.text, found.outcome) for found in after.entries] == [
            (found.decision_id, found.text, found.outcome or outcome) for found in before.entries
        ], data
        assert outside_entries(after) == outside_entries(before), data
    assert rewritten > FUZZ_ROUNDS / 2


def outside_entries(log):
    return splice(log.content, [(found, "") for found in log.entries])


def test_an_unknown_note_rejects_no_entry_and_is_kept_in_extra():
    comment = '<!-- meta {"source":"Ann","mood":"calm","extra":"{\\"desk\\": \\"A\\"}"} -->'
    log = parse_log(entry().replace("]\n", f"]\n{comment}\n"))
    (read,) = log.entries
    assert (log.problems, read.notes.source, read.notes.extra) == ([], "Ann", '{"desk": "A", "mood": "calm"}')
