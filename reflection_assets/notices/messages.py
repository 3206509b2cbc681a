"""Words the notices. Each is written in Markdown, in which a user's text is escaped."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import PurePath
from typing import Any

from reflection_assets.domain.wording import count, long_date
from reflection_assets.home import Home
from reflection_assets.reports.jinja import markdown_text
from reflection_assets.reports.weeks import REPORT_FOLDER

Finding = Mapping[str, Any]  # a row of `findings`
STANDING, RETIRED = "standing", "retired"
_FINDINGS_LISTED = 10
_THESIS = re.compile(r"(?m)^  > .*\n")
_PROSE = re.compile(r"(?ms)^## The model's reading$.*?(?=^## |\Z)")  # which may quote a thesis


@dataclass(frozen=True)
class Message:
    """One notice. `tells` names the things that it speaks of, each with what it says of it."""

    kind: str
    title: str
    markdown: str
    tells: dict[str, str] = field(default_factory=dict)

    def html(self) -> str:
        """Return the message as a page for a mail."""
        from reflection_assets.reports.weekly.page import week_page

        return week_page(date.today(), self.markdown)

    def text(self) -> str:
        """Return the message as plain text, with a line for each heading, item and row."""
        from lxml import html

        lines = []
        for element in html.fromstring(self.html()).xpath(
            "//article//*[self::h2 or self::p or self::tr or self::li]"
        ):
            if element.tag == "tr":
                lines.append(" | ".join(cell.text_content() for cell in element).strip())
            elif element.tag == "li":
                lines.append(f"- {' '.join(element.text_content().split())}")
            elif not element.xpath("ancestor::li"):
                lines += ["", element.text_content()]
        return "\n".join(lines).strip()


def week_key(week: date) -> str:
    """Return the name under which a week's report is noted as told."""
    return f"week {week}"


def state_of(finding: Finding) -> str:
    """Return whether a finding is standing or retired."""
    return RETIRED if finding["retired_because"] else STANDING


def report_message(home: Home, week: date) -> Message:
    """Return a week's report as a message."""
    title = _title(home, f"the week of {long_date(week)}")
    return Message("report", title, _report(home, week), {week_key(week): "sent"})


def finding_message(home: Home, finding: Finding) -> Message:
    """Return the message on a finding that is new, or that was retired."""
    name, state = finding["finding_id"], state_of(finding)
    news = f"new finding {name}" if state == STANDING else f"finding {name} is retired"
    return Message(
        "finding",
        _title(home, news),
        f"# {news[0].upper()}{news[1:]}\n\n{_sentences(finding)}\n",
        {name: state},
    )


def summary_message(home: Home, weeks: Sequence[date], findings: Sequence[Finding]) -> Message:
    """Return the one message that stands for a backfill. It ends with the newest of the weeks' reports."""
    parts = ["# Summary of a backfill"]
    if weeks:
        place = markdown_text(home.place_of(home.path(REPORT_FOLDER)))
        parts.append(
            f"{count(len(weeks), 'weekly report')} {'were' if weeks[1:] else 'was'} written, for the "
            f"weeks from "
            f"{long_date(weeks[0])} to {long_date(weeks[-1])}. The newest is below, and all are in {place}."
        )
    for state, heading in {STANDING: "New findings", RETIRED: "Retired findings"}.items():
        if own := [finding for finding in findings if state_of(finding) == state]:
            items = [f"- {_sentences(one)} ({one['finding_id']})" for one in own[:_FINDINGS_LISTED]]
            more = [f"- The site lists {len(own) - _FINDINGS_LISTED} more."] if own[_FINDINGS_LISTED:] else []
            parts += [f"## {heading}", "\n".join([*items, *more])]
    if weeks:
        parts.append(re.sub(r"(?m)^# ", "## ", _report(home, weeks[-1])))
    tells = {week_key(week): "sent" for week in weeks} | {
        one["finding_id"]: state_of(one) for one in findings
    }
    return Message("summary", _title(home, "summary of a backfill"), "\n\n".join(parts), tells)


def failure_message(home: Home, key: str, cause: str) -> Message:
    """Return the message on a run that failed."""
    markdown = f"# A run failed\n\n{markdown_text(cause)}\n\nThe same cause is not reported again today."
    return Message("failure", _title(home, "a run failed"), markdown, {key: "sent"})


def _title(home: Home, subject: str) -> str:
    """Return a subject line, which starts with the last part of the home's path or URL."""
    return f"{PurePath(home.location).name}: {subject}"


def _sentences(finding: Finding) -> str:
    """Return what a finding says, after the reason why it was retired if it was."""
    if state_of(finding) == STANDING:
        return markdown_text(finding["text"])
    said = f" It had said: {finding['text']}" if finding["text"] else ""
    return markdown_text(f"It no longer stands, because {finding['retired_because'].rstrip('.')}.{said}")


def _report(home: Home, week: date) -> str:
    """Return a week's report, without its theses unless the settings allow them."""
    markdown = (home.path(REPORT_FOLDER) / f"{week}.md").read_text("utf-8", "replace")
    return markdown if home.settings.notify.theses else _PROSE.sub("", _THESIS.sub("", markdown))
