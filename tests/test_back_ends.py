"""A back end that index64 has never heard of gets sizes, probes, diagnosis and reports."""

from pathlib import Path

MODULE = """
from toy_backend import rows

narrow = rows("narrow", lambda multiply, block, cols: multiply(block, cols))
wide = rows("wide", lambda multiply, block, cols: block * cols)
"""


def test_a_toy_back_end_needs_no_compiler_and_no_edit_elsewhere(project):
    assert len(Path(__file__).with_name("toy_backend.py").read_text().splitlines()) < 100
    project.environment["INDEX64_CXX"] = "no-such-compiler"
    project.write("test_toy.py", MODULE)
    done = project.pytest("test_toy.py")
    assert done.status == 1
    wide = [case for case in done.cases.values() if case["op"] == "wide"]
    assert {(case["outcome"], case["device"]) for case in wide} == {("passed", "toy")}
    assert max(case["max_offset"] for case in wide) > 2**32
    failure = done.cases["narrow[uint8-last_row_starts_past_int32]"]
    assert (failure["mode"], failure["cause"]) == ("probe", "signed_overflow")
    assert failure["location"] == "test_toy.py:4"
    assert "Smallest failing size: shape=(46341, 46342); passes at" in failure["reason"]
    assert "524288 * 4096 does not fit" in (done.folder / "index.html").read_text()
