"""The coverage matrix of a dataset that has scenarios."""

from callaudit.audit.report.blocks import Note, Paragraph, Section, Table
from callaudit.audit.report.summary import ReportData
from callaudit.synth.growing.coverage import coverage
from callaudit.synth.growing.journal import grown_from


def coverage_section(findings: ReportData) -> Section | None:
    if grown_from(findings.project, findings.dataset.name) is None:
        return None
    found = coverage(findings.project, findings.dataset.name)
    opening = Paragraph(
        f"The turns of {' and '.join(found.datasets)}, by what they test. A trigger needs the tool; "
        "the three kinds of exclusion need no call."
    )
    table = Table("Turns by capability, intent and boundary", *found.table(), left=3)
    return Section("Coverage", [opening, table, *map(Note, (found.legend(), *found.notes()))])
