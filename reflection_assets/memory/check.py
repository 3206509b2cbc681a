"""Sets a call that is not made yet against the findings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from reflection_assets.calls.entry_facts import EntryFacts
from reflection_assets.findings.history import Finding
from reflection_assets.findings.rules import Kind

NO_EVIDENCE = "no evidence"
_HEADINGS = {
    Kind.AVOID.value: "Avoid: this call repeats a known mistake.",
    Kind.FAVOUR.value: "Favour: calls like this one have done better than your others.",
    NO_EVIDENCE: "No evidence for or against this call.",
}


@dataclass(frozen=True)
class Check:
    """The answer to the question whether to make a call."""

    verdict: str  # avoid, favour or no evidence
    findings: list[Finding]  # that apply
    untested: list[Finding]  # that may apply, but need something that was not given
    text: str

    def row(self) -> dict[str, Any]:
        """Return the answer as plain values, for JSON."""
        findings = [finding.row() for finding in self.findings]
        return vars(self) | {"findings": findings, "untested": [finding.row() for finding in self.untested]}


def check_call(standing: Sequence[Finding], draft: EntryFacts) -> Check:
    """Return what the standing findings say of a draft, which is a call that is not made yet.

    A finding to avoid outweighs one to favour. One that only compares pickers gives a note, and no
    verdict. One that needs a fact which the draft lacks is named as untested.
    """
    applying = []
    untested = []
    notes = []
    for finding in standing:
        conditions = finding.rule.conditions
        lacking = [one for one in conditions if not one.is_told(draft)[0] and one.subject.needs]
        others_hold = all(one.holds(draft)[0] for one in conditions if one not in lacking)
        if not (finding.rule.on_side(draft)[0] and others_hold):
            continue
        if finding.rule.compares_pickers:
            if not lacking:
                notes.append(
                    f"About who made it, and not about this call: {finding.text} ({finding.finding_id})"
                )
        elif lacking:
            untested.append(finding)
            needs = " and ".join(dict.fromkeys(str(one.subject.needs) for one in lacking))
            notes.append(f"Not tested, for lack of {needs}: {finding.finding_id}, on {finding.subject}.")
        else:
            applying.append(finding)
    kinds = {finding.kind for finding in applying}
    verdict = next((kind.value for kind in (Kind.AVOID, Kind.FAVOUR) if kind in kinds), NO_EVIDENCE)
    lines = [finding_line(finding) for finding in applying if finding.kind == verdict]
    outweighed = (one for one in applying if one.kind != verdict)  # never two opposite orders
    lines += [f"- Outweighed: {one.subject} did better than others. ({one.finding_id})" for one in outweighed]
    return Check(verdict, applying, untested, "\n".join([_HEADINGS[verdict], *lines, *notes]))


def no_evidence() -> Check:
    """Return the answer for a home in which no finding stands."""
    return Check(NO_EVIDENCE, [], [], _HEADINGS[NO_EVIDENCE])


def finding_line(finding: Finding) -> str:
    """Return a finding as an item of a list, with its id."""
    return f"- {finding.text} ({finding.finding_id})"
