from dataclasses import replace

import pytest
from click.testing import CliRunner
from report_samples import case, report

from index64.cli.merge import merge
from index64.model.errors import Index64Error
from index64.reports.merge import merge_reports
from index64.reports.store import Journal, read_report, write_report


def merged(*reports):
    return merge_reports([(f"dir{i}", part) for i, part in enumerate(reports, 1)])


def part(index, total=3, **run):
    return report(case(f"{index}of{total}"), split=f"{index}/{total}", **run)


def invoke(*arguments):
    return CliRunner().invoke(merge, [*map(str, arguments)], catch_exceptions=False)


def test_all_parts_make_a_complete_run():
    whole = merged(part(2, notices=["a"]), part(1, notices=["a"]), part(3, known_passing=["b"]))
    assert (len(whole.cases), whole.complete, whole.run["seconds"]) == (3, True, 6)
    assert (whole.run["notices"], whole.run["known_passing"]) == (["a"], ["b"])
    assert whole.run["options"] == {"tier": "quick", "split": None}
    assert len(whole.run["devices"]) == 1


@pytest.mark.parametrize(
    ("parts", "notice"),
    [
        ([part(2)], "Missing parts: 1/3, 3/3."),
        ([part(1, 2), part(2, 3)], "Mismatched splits: dir1 is 1/2, dir2 is 2/3."),
        ([part(1, 2), part(2, 2, complete=False)], "dir2 did not finish."),
        (
            [part(1, 2), part(2, 2, options={"split": "2/2", "tier": "nightly"})],
            "Mismatched splits: the parts divide different tiers, quick, nightly.",
        ),
    ],
)
def test_a_gap_is_named_and_survives_a_second_merge(parts, notice):
    for result in (merged(*parts), merged(merged(*parts))):
        assert not result.complete
        assert result.run["notices"].count(notice) == 1


def test_a_planned_case_with_no_result_makes_the_run_incomplete():
    result = merged(report(case(), planned=["pad[big]", "pad[lost]"]))
    assert (result.complete, result.unfinished) == (False, ["pad[lost]"])


def test_a_late_part_completes_a_merged_report():
    result = merged(merged(part(1), part(3)), part(2))
    assert (result.complete, result.run["notices"]) == (True, [])


def test_a_retry_makes_up_for_a_killed_part_and_is_named():
    result = merged(part(1, 1, complete=False), part(1, 1))
    assert (result.complete, len(result.cases)) == (True, 1)
    assert result.run["notices"][0] == "Part 1/1 was given 2 times: dir1, dir2."
    assert result.run["notices"][1].startswith("Duplicates of 1 case: pad[1of1].")


@pytest.mark.parametrize(
    ("kept", "dropped"),
    [
        (case(outcome="failed"), case()),
        (case(), case(outcome="error")),
        (case(), case(outcome="skipped")),
        (case(mode="sharded"), case(mode="probe")),
    ],
)
def test_which_duplicate_stands_does_not_depend_on_the_order(kept, dropped):
    assert merged(report(kept), report(dropped)).cases == (kept,)
    assert merged(report(dropped), report(kept)).cases == (kept,)


def test_the_same_case_on_the_host_and_a_gpu_is_no_duplicate():
    result = merged(report(case()), report(case(device="cuda:0")))
    assert (len(result.cases), result.run["notices"]) == (2, [])


@pytest.mark.parametrize("split", ["0/2", "3/2", "half"])
def test_an_impossible_split_is_an_error(split):
    with pytest.raises(Index64Error, match="dir1: the split"):
        merged(report(split=split))


def test_unknown_fields_survive_the_command(tmp_path):
    original = replace(report(case(extra={"gpu_hours": 2}), commit="abc"), extra={"site": "lab"})
    write_report(original, tmp_path / "in")
    assert invoke(tmp_path / "in/report.json", "--report", tmp_path / "out").exit_code == 0
    result = read_report(tmp_path / "out")
    assert (result.cases, result.run["commit"]) == (original.cases, "abc")
    assert result.extra == {"site": "lab"}


def test_the_command_judges_the_whole(tmp_path):
    write_report(part(1, 2), tmp_path / "1")
    write_report(report(case("a", "skipped"), split="2/2"), tmp_path / "2")
    write_report(report(case("a", "failed"), split="2/2"), tmp_path / "bad")
    first = (tmp_path / "1", "--report", tmp_path / "out")
    for more, code, text in [
        ([], 2, "Missing part: 2/2."),
        ([tmp_path / "2"], 0, "host    2^31"),
        ([tmp_path / "2", "--strict"], 1, "SKIPPED pad[a]"),
        ([tmp_path / "bad"], 1, "FAILED pad[a]"),
    ]:
        result = invoke(*first, *more)
        assert (result.exit_code, text in result.output) == (code, True), result.output


def test_a_killed_run_is_recovered_in_place(tmp_path):
    journal = Journal(tmp_path, report(case("a"), case("b")).run)
    journal.append(case("a"))
    journal.close()
    result = invoke(tmp_path, "--report", tmp_path)
    assert result.exit_code == 2
    assert "No result for 1 case: pad[b]" in result.output
    assert read_report(tmp_path).cases == (case("a"),)
    assert not (tmp_path / "journal.jsonl").exists()
