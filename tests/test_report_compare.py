import pytest
from click.testing import CliRunner
from report_samples import case, report, timing

from index64.cli.compare import compare
from index64.model.errors import Index64Error
from index64.model.results import MutantResult
from index64.reports.compare import compare_reports
from index64.reports.store import write_report

PASSED, FAILED, KNOWN, REFUSED, SKIPPED, ERROR = (
    case(outcome=outcome)
    for outcome in ("passed", "failed", "known", "refused", "skipped", "error")
)


def sections(old, new):
    changes = vars(compare_reports(old, new))
    return [name for name, lines in changes.items() if name != "notes" for _ in lines]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        *((old, FAILED, ["new_failures"]) for old in (PASSED, KNOWN, SKIPPED, REFUSED, None)),
        (PASSED, KNOWN, ["new_failures"]),
        *((old, PASSED, ["fixes"]) for old in (FAILED, KNOWN, REFUSED)),
        (FAILED, REFUSED, ["fixes"]),
        *((PASSED, new, ["lost_coverage"]) for new in (SKIPPED, REFUSED, ERROR, None)),
        (PASSED, case(mode="probe"), ["lost_coverage"]),
        (PASSED, case(values_compared=False), ["lost_coverage"]),
        (PASSED, case(elements=2**30), ["lost_coverage"]),
        (FAILED, SKIPPED, ["lost_coverage"]),
        (FAILED, case(mode="probe"), ["lost_coverage"]),
        (case(device="cuda:0"), PASSED, ["lost_coverage"]),
        *((same, same, []) for same in (PASSED, FAILED, KNOWN, REFUSED, SKIPPED, ERROR)),
        (FAILED, KNOWN, []),
        (SKIPPED, None, []),
        (None, PASSED, []),
        (PASSED, case(mode="sharded"), []),
        (PASSED, case(device="cuda:0"), []),
        (case(device="cuda:0"), case(device="cuda:1"), []),
    ],
)
def test_each_change_of_a_case_lands_in_its_section(old, new, expected):
    old, new = (report(case("other"), *filter(None, [each])) for each in (old, new))
    assert sections(old, new) == expected


def timed(int32, int64, **options):
    return report(benchmarks=[timing("int32", int32, **options), timing("int64", int64, **options)])


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (timed(1, 1.3), ["slower"]),
        (timed(5, 5), []),
        (timed(1, 1.04, spread=0), []),
        (timed(1, 1.3, spread=0.15), []),
        (timed(1, 1.3, unstable=True), []),
        (timed(1, 1.3, device="host"), []),
        (timed(1, 0.5), []),
    ],
)
def test_only_a_ratio_slower_beyond_the_noise_is_a_regression(new, expected):
    assert sections(timed(1, 1), new) == expected


def test_a_mutant_that_starts_to_survive_is_lost_coverage():
    caught, survived = (
        report(mutants=[MutantResult("pad", "pad.cu:3", "long -> int", status)])
        for status in ("caught", "survived")
    )
    assert sections(caught, survived) == ["lost_coverage"]
    assert sections(survived, caught) == ["fixes"]


def test_two_empty_reports_prove_nothing():
    with pytest.raises(Index64Error, match="nothing to compare"):
        compare_reports(report(), report(SKIPPED))


def test_the_command_exits_1_on_a_regression(tmp_path):
    good, bad = str(tmp_path / "good"), str(tmp_path / "bad")
    write_report(report(PASSED), good)
    write_report(report(FAILED), bad)
    worse = CliRunner().invoke(compare, [good, f"{bad}/report.json"])
    assert (worse.exit_code, worse.output) == (
        1,
        "New failures (1)\n  pad[big]: was passed, now failed on host: it was failed\n\n"
        "1 regression.\n",
    )
    better = CliRunner().invoke(compare, [bad, good])
    assert (better.exit_code, better.output.splitlines()[0]) == (0, "Fixes (1)")
