"""Exit status 0 is earned: gaps, accepted faults, and what the reports say of both."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from report_samples import case, report

from index64.model.errors import Index64Error
from index64.model.results import Excerpt, Gap, LineId, OtherFault
from index64.reports import gate, tables
from index64.reports.accepting import accept
from index64.reports.compare import compare_reports
from index64.reports.junit import junit_xml
from index64.reports.known import NAME, KnownFailures, read_known
from index64.reports.merge import merge_reports
from index64.reports.sarif import findings_sarif
from index64.reports.schema import encode
from index64.reports.store import read_report, write_report
from index64.reports.verdict import kernel_summaries

SMALL = case("small", elements=100, reached=99)
FAR = case(mode="probe", reached=2**31 + 4098)
LOAD, STORE = LineId("k.py", "a = load(i * n)", "k"), LineId("k.py", "store(i * m)", "k")


def checked(*cases, known=None, **run):
    """A report of `index64 check`, with the list that it read."""
    known = known or KnownFailures()
    run = {"checks": {"pad": len(cases)}, "accepted": [e.table() for e in known.entries]} | run
    return report(*map(known.apply, cases), **run)


def failing(*lines, name="big"):
    def fields(number, line):
        source = Excerpt("k.py", number, (line.line,))
        return {"location": f"k.py:{number}", "source": source, "line_id": line}

    common = {"cause": "signed_overflow", "reason": "it does not fit", "least_bytes": 8}
    others = tuple(OtherFault(**common, **fields(n, e)) for n, e in enumerate(lines[1:], 2))
    return case(name, "failed", **common, **fields(1, lines[0]), other_faults=others)


def accepted(run, folder):
    accept(run, folder, 'It is "old".\nVery.')
    return read_known(folder / NAME)


GAPS = {
    "not_probed": checked(SMALL, FAR, case("huge", "skipped", cause="not_probed")),
    "budget": checked(SMALL, FAR, case("huge", "skipped", cause="budget")),
    "memory": checked(SMALL, FAR, case("huge", "skipped", cause="memory")),
    "weak_probe": checked(SMALL, replace(FAR, caveat="no clang")),
    "build": checked(SMALL, case("big", "error", cause="build")),
    "not_reached": checked(SMALL, replace(FAR, reached=2**27)),
    "no_entry": checked(FAR, recording_gaps=[encode(Gap("no_entry", "why", "k", "k.py"))]),
    "not_recorded": checked(FAR, recording_gaps=[encode(Gap("not_recorded", "why", file="t.py"))]),
}


@pytest.mark.parametrize("kind", GAPS)
def test_a_gap_is_an_error_everywhere_until_it_is_accepted(kind, tmp_path):
    run = GAPS[kind]
    write_report(run, tmp_path / "report")
    merged = merge_reports([("part", read_report(tmp_path / "report"))])
    assert [each.kind for each in gate.open_gaps(merged)] == [kind]
    assert gate.exit_code(run) == gate.exit_code(merged) == 2
    assert ElementTree.fromstring(junit_xml(run)).findall(".//error")
    [invocation] = json.loads(findings_sarif(run))["runs"][0]["invocations"]
    assert not invocation["executionSuccessful"]
    assert invocation["toolExecutionNotifications"][0]["level"] == "error"

    entries = [each.table() for each in accepted(run, tmp_path).entries]
    excused = replace(run, run=run.run | {"accepted": entries})
    assert gate.exit_code(excused) == gate.exit_code(merge_reports([("part", excused)])) == 0
    assert not ElementTree.fromstring(junit_xml(excused)).findall(".//error")
    assert not gate.unneeded(excused)
    for other in (each for name, each in GAPS.items() if name != kind):
        assert gate.exit_code(replace(other, run=other.run | {"accepted": entries})) == 2


def test_a_skip_outside_a_check_is_still_no_error():
    assert gate.exit_code(report(SMALL, case("huge", "skipped", cause="memory"))) == 0


@pytest.mark.parametrize(
    ("cases", "verdict", "probed_to"),
    [
        ([replace(FAR, max_offset=2**35, reached=2**27 - 1)], "partial", 2**27),
        ([replace(FAR, max_offset=2**23, reached=2**36 - 1)], "pass", 2**36),
        ([replace(FAR, reached=None)], "pass", 2**31 + 4099),
        ([case("huge", "skipped", cause="up_to")], "partial", None),
        ([case("huge", "refused")], "refused", None),
        ([case("wide", "refused", elements=2**17)], "partial", None),
        (
            [replace(FAR, reached=2**27 - 1), case("huge", "refused", elements=2**34)],
            "partial",
            2**27,
        ),
        (
            [replace(FAR, max_offset=2**31 - 1, reached=2**31 - 3), case("huge", "refused")],
            "refused",
            2**31 - 2,
        ),
    ],
)
def test_the_verdict_goes_by_what_was_touched(cases, verdict, probed_to):
    [kernel] = kernel_summaries(checked(SMALL, *cases))
    assert (kernel.verdict, kernel.probed_to) == (verdict, probed_to)


def test_how_far_a_split_run_has_come_is_judged_when_it_is_merged():
    near = checked(SMALL, split="1/2", checks={"pad": 2})
    assert gate.exit_code(near) == 0
    for other, code in ((FAR, 0), (replace(FAR, reached=5), 2)):
        parts = [("1", near), ("2", checked(other, split="2/2", checks={"pad": 2}))]
        assert gate.exit_code(merge_reports(parts)) == code


@pytest.mark.parametrize(
    "new",
    [STORE, replace(LOAD, occurrence=2), replace(LOAD, function="j"), replace(LOAD, file="j.py")],
)
def test_an_accepted_line_excuses_no_other(new, tmp_path):
    known = accepted(checked(failing(LOAD)), tmp_path)
    assert gate.exit_code(checked(failing(LOAD), failing(LOAD, name="new"), known=known)) == 0
    for lines in ((LOAD, new), (new, LOAD)):
        run = checked(failing(*lines), known=known)
        assert (gate.exit_code(run), run.cases[0].line_id) == (1, new)
        assert len(json.loads(findings_sarif(run))["runs"][0]["results"]) == 1
        assert len(compare_reports(checked(failing(LOAD)), run).new_failures) == 1


def test_a_fault_with_no_line_is_accepted_in_its_own_cases_alone(tmp_path):
    wrong = case("big", "failed", cause="wrong_value")
    known = accepted(checked(wrong), tmp_path)
    others = (
        replace(wrong, id="pad[other]"),
        replace(wrong, cause="crash"),
        replace(wrong, line_id=LOAD),
    )
    assert [known.apply(e).outcome for e in (wrong, *others)] == ["known", *["failed"] * 3]


def test_accepting_twice_adds_nothing_and_keeps_the_file(tmp_path):
    mine = "\ufeff# Mine.\r\nformat = 1".encode()
    (tmp_path / NAME).write_bytes(mine)
    run = checked(failing(LOAD, STORE))
    assert [len(accept(run, tmp_path, "old")) for _ in range(2)] == [2, 0]
    assert (tmp_path / NAME).read_bytes().startswith(mine + b"\r\n")


def test_an_entry_that_is_no_longer_needed_is_reported(tmp_path):
    known = accepted(checked(FAR, failing(LOAD, STORE, name="huge")), tmp_path)
    mended = checked(FAR, failing(LOAD, name="huge"), known=known)
    assert [each.line for each in gate.unneeded(mended)] == [STORE.line]
    assert any(STORE.line in each for each in tables.notices(mended))
    assert (gate.exit_code(mended), gate.exit_code(mended, strict=True)) == (0, 1)
    # Some of its cases, or another kernel's, show nothing about it.
    assert not gate.unneeded(checked(FAR, known=known, checks={"pad": 2}))
    elsewhere = checked(replace(FAR, op="other"), known=known, checks={"other": 1})
    assert not gate.unneeded(elsewhere)
    assert gate.unneeded(replace(elsewhere, run=elsewhere.run | {"whole_project": True}))


@pytest.mark.parametrize(
    ("entry", "told"),
    [
        ('file = "k.py"', 'has no "line"'),
        ('line = "a"', 'has no "file"'),
        ('file = "k.py"\nline = 7', "line is 7, and should be text"),
        ('file = "k.py"\nline = "a"\nfuncton = "k"', 'has the key "functon"'),
    ],
)
def test_a_mistake_in_an_entry_is_named(entry, told, tmp_path):
    (tmp_path / NAME).write_text(f'format = 1\n[[known]]\nreason = "old"\n{entry}\n')
    with pytest.raises(Index64Error, match=told):
        read_known(tmp_path / NAME)


def test_github_takes_every_result_and_rule():
    lineless = case("a", "failed", cause="crash", defined_at="ops.py:4")
    run = checked(
        failing(LOAD), lineless, case("b", "failed", cause="timeout"), GAPS["build"].cases[1]
    )
    [found] = json.loads(findings_sarif(run))["runs"]
    places = [each["locations"][0]["physicalLocation"] for each in found["results"]]
    assert {(e["artifactLocation"]["uri"], e["region"]["startLine"]) for e in places} == {
        ("k.py", 1),
        ("ops.py", 4),
        ("index64.toml", 1),
    }
    for rule in found["tool"]["driver"]["rules"]:
        assert all(rule[key]["text"] for key in ("shortDescription", "fullDescription", "help"))
    # It marks no line from a run that calls itself unsuccessful.
    assert found["invocations"][0]["executionSuccessful"]
