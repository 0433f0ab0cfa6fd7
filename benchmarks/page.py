"""Writes the stored results into the manual and its pictures: python -m benchmarks.page"""

import re
import sys
from pathlib import Path

from benchmarks.suites import SUITES, Suite
from benchmarks.tables import Results, Table
from benchmarks.workspace import ROOT, Workspace

_SECTION = re.compile(r"(?s)(<!-- suite: (\S+) -->\n).*?(<!-- end -->)")
_PAGES = ("performance.md", "language-models.md", "study.md", "timing.md")


def rewrite(page: Path, workspace: Workspace) -> list[str]:
    """A suite without results keeps its tables. Returns what the reader should know."""
    notes: list[str] = []

    def section(match: re.Match[str]) -> str:
        suite = SUITES[match[2]]
        stored = {case.key: workspace.stored(case.key) for case in suite.cases()}
        results = [result for result in stored.values() if result]
        if not results:
            notes.append(f"{suite.name} has no results, and stays as it is")
            return match[0]
        if any(result["source"] != workspace.source for result in results):
            notes.append(f"the source has changed since {suite.name} was measured")
        blocks = [*map(_markdown, suite.tables(results)), _provenance(suite, results)]
        if missing := [key for key, result in stored.items() if not result]:
            blocks.append(f"Not measured: {', '.join(missing)}.")
            notes.append(blocks[-1])
        if picture := suite.picture:
            file = f"images/{picture.name}.svg"
            (page.parent / file).parent.mkdir(exist_ok=True)
            (page.parent / file).write_text(picture.svg(results))
            blocks.insert(0, f"![{picture.description}]({file})")
        return match[1] + "\n" + "\n\n".join(blocks) + "\n\n" + match[3]

    page.write_text(_SECTION.sub(section, page.read_text()))
    return notes


def _markdown(table: Table) -> str:
    heading, *rows = table
    rule = ["---"] + ["--:"] * (len(heading) - 1)
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, rule, *rows))


def _provenance(suite: Suite, results: Results) -> str:
    machines = " and ".join(sorted({result["machine"] for result in results}))
    text = f"`make bench SUITES={suite.name}` on {machines}."
    if all(result.get("refereed") and not result["faults"] for result in results):
        text += " The referee passes each program."
    return text


if __name__ == "__main__":
    for name in _PAGES:
        for note in rewrite(ROOT / "docs" / name, Workspace()):
            print(f"note: {note}", file=sys.stderr)
