import pytest
from report_samples import DATA, case

from index64.model.errors import Index64Error
from index64.reports.known import read_known

STORED = DATA / "known-format-1.toml"
ENTRY = 'format = 1\n[[known]]\nid = "a"\n'


@pytest.fixture
def known():
    return read_known(STORED)


def gather(outcome="failed", reason="2 * 3 does not fit in int", cause="signed_overflow"):
    return case("int32-past_int32", outcome, op="gather", reason=reason, cause=cause)


def flip(name, outcome="failed", **fields):
    return case(name, outcome, op="flip", **{"device": "cpu"} | fields)


def test_a_listed_failure_becomes_known_and_keeps_its_diagnosis(known):
    result = known.apply(gather())
    assert (result.outcome, result.cause) == ("known", "signed_overflow")
    assert result.reason.splitlines() == [
        "2 * 3 does not fit in int",
        "Known failure: The table offset is an int; a fix is under review.",
    ]
    assert known.notices([result]) == known.passing([result]) == []


@pytest.mark.parametrize(
    ("failure", "difference"),
    [
        (gather(cause="crash"), "expected signed_overflow, got crash"),
        (gather(reason="other"), 'expected a reason with "does not fit in int"'),
    ],
)
def test_a_different_failure_stays_failed_and_says_so(known, failure, difference):
    result = known.apply(failure)
    assert result.outcome == "failed"
    assert result.reason.endswith(f"fails differently: {difference}")
    assert known.apply(result) == result
    assert known.notices([result]) == [
        f"Known failure {result.id} fails differently: {difference}."
    ]


@pytest.mark.parametrize("outcome", ["passed", "refused", "skipped", "error"])
def test_only_a_failure_is_excused(known, outcome):
    assert known.apply(gather(outcome)) == gather(outcome)


def test_listed_cases_that_pass_are_reported(known):
    results = [gather("passed"), flip("float16-a", "passed"), flip("float16-b"), case()]
    assert known.passing(results) == ["gather[int32-past_int32]", "flip[float16-a]"]
    exact, pattern = known.notices(results)
    assert "gather[int32-past_int32] now passes." in exact
    assert "flip[float16-*] now passes in 1 case: flip[float16-a]." in pattern


@pytest.mark.parametrize(
    ("failure", "outcome"),
    [
        (flip("float16-past_int16"), "known"),
        (flip("float16-x", device="cpu:0,cpu:1"), "known"),
        (flip("bfloat16-x"), "failed"),
        (flip("float16-x]y["), "known"),
        (flip("f"), "failed"),
        (flip("float16-x", device="cuda:0"), "failed"),
        (flip("float16-x", mode="probe"), "failed"),
    ],
)
def test_only_the_star_is_special_and_device_and_mode_narrow_an_entry(known, failure, outcome):
    assert known.apply(failure).outcome == outcome


def test_a_list_saved_on_windows_opens(known, tmp_path):
    (tmp_path / "known.toml").write_text(STORED.read_text(), "utf-8-sig", newline="\r\n")
    assert read_known(tmp_path / "known.toml") == known


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", 'no "format"'),
        ("format = 2", "newer"),
        ("pad[big]: broken", "not valid TOML.*line 1"),
        (ENTRY, 'entry 1 has no "reason"'),
        (ENTRY + 'reason = " "', 'empty "reason"'),
        (ENTRY + 'reason = "r"\ncuase = "crash"', 'the key "cuase"'),
        (ENTRY + 'reason = "r"\ncause = "boom"', "should be one of wrong_value"),
        (ENTRY + 'reason = "r"\ndevice = "CPU"', 'the device "CPU"'),
        (ENTRY.replace("known", "failures"), r'"failures" is out of place.*\[\[known\]\]'),
        ('format = 1\n[known]\nid = "a"', r"\[\[known\]\]"),
    ],
)
def test_a_bad_list_gets_one_clear_error(tmp_path, text, message):
    (tmp_path / "known.toml").write_text(text)
    with pytest.raises(Index64Error, match=rf"known\.toml: .*{message}"):
        read_known(tmp_path / "known.toml")
