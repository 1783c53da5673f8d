"""The manual's links lead somewhere, and its examples run."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_to_a_file_and_a_heading(page):
    for link in re.findall(r"\[[^\]]*\]\(([^)\s]+)\)", re.sub("`[^`]*`", "", prose(page))):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_examples_of_a_golden_run_as_they_are_printed(project):
    operator, plain = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/golden.md").read_text())
    project.write("test_softmax.py", operator)
    project.write("test_plain.py", plain)
    done = project.run("pytest", "-k", "small or negation", "--index64-memory=1GiB")
    assert done.status == 0, done.output
    assert "1 passed, 1 skipped" in done.output
