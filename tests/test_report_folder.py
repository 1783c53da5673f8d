"""A report is never stale, and never takes a user's file."""

import shutil
from pathlib import Path

import pytest
from report_samples import case, report

from index64.model.errors import Index64Error
from index64.reports import folder
from index64.reports.page import index_html
from index64.reports.store import write_report

TESTS = Path(__file__).parent


@pytest.fixture
def passed_before(project):
    write_report(report(case("a"), case("b")), project.folder / "index64-report")
    return project


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["index64", "check", "broken.cu", "--call=f(float32[n])", "--device=host"], "oops"),
        (["index64", "check", "absent.cu", "--call=f(n)"], "absent.cu"),
        (["pytest", "test_broken.py", "--index64-report=index64-report"], "incomplete"),
    ],
)
def test_a_run_that_gets_nowhere_leaves_no_earlier_verdict(passed_before, words, told):
    passed_before.write("broken.cu", "void f(float* x) { oops; }")
    passed_before.write("test_broken.py", "def oops(:")
    done = passed_before.finish(passed_before.start(*words, *["--tb=no"] * ("pytest" in words)))
    summary = (done.folder / "summary.md").read_text()
    assert done.status == 2
    assert told in summary
    assert "passed" not in summary.partition("\n")[0]
    assert passed_before.run("index64", "merge", "index64-report").status == 2


@pytest.mark.parametrize("name", ["index.html", "summary.md", "report.json", "journal.jsonl"])
def test_a_file_of_the_users_is_not_replaced(passed_before, name):
    mine = passed_before.folder / "docs" / name
    mine.parent.mkdir()
    mine.write_text('{"about": "index64"}')
    for words in (["run"], ["merge", "index64-report"]):
        done = passed_before.run("index64", *words, "--report=docs")
        assert done.status == 2
        assert f"did not write {name}" in done.output
    assert [*mine.parent.iterdir()] == [mine]
    assert mine.read_text() == '{"about": "index64"}'


def test_a_report_of_the_first_release_is_ours(tmp_path):
    shutil.copy(TESTS / "data" / "report-format-1.json", tmp_path / "report.json")
    assert folder.take(tmp_path)
    folder.release(tmp_path)
    (tmp_path / "junit.xml").write_text('<testsuites><testsuite name="pytest"/></testsuites>')
    with pytest.raises(Index64Error, match="junit"):
        folder.take(tmp_path)


def test_a_second_run_leaves_the_first_its_folder(passed_before):
    place = passed_before.folder / "index64-report"
    before, words = (place / "report.json").read_bytes(), ["run", "contiguous", "-k", "small"]
    folder.take(place)
    try:
        named = passed_before.run("index64", *words, f"--report={place}")
        unnamed = passed_before.run("index64", *words, "--device=host", report="index64-report-2")
    finally:
        folder.release(place)
    assert (named.status, unnamed.status) == (2, 0)
    assert "another run is writing" in named.output
    assert unnamed.cases
    assert (place / "report.json").read_bytes() == before


def test_the_page_of_a_very_large_run_keeps_what_matters():
    cases = [case(f"n{number}") for number in range(6000)] + [case("last", "skipped")]
    page = index_html(report(*cases, case("wrong", "failed")))
    assert "1002 more are in report.json" in page
    assert "<td>" + case("wrong").id in page
