"""index64.toml, as people write and save it."""

import shutil
from pathlib import Path

import pytest

from index64.describe.project_file import read_entries
from index64.model.errors import Index64Error

EXAMPLES = Path(__file__).parent.parent / "examples"
CALL = "scale(float32[rows, cols], out(float32[rows, cols]), rows, cols, 0.5)"
FILE = f"""\
up-to = "80GiB"
where = {{ cols = 4096, heads = 8 }}

[[check]]
name = "faulty"
files = ["csrc/scale.cu"]
call = "{CALL}"

# Größe: a comment in any language
[[check]]
name = "fixed"
files = ["csrc/scale_fixed.cu"]
call = "{CALL}"
up-to = "40GiB"
"""


def entries(folder, content):
    path = folder / "index64.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_entries(path)


def test_keys_at_the_top_are_defaults(tmp_path):
    faulty, fixed = entries(tmp_path, FILE)
    assert (faulty.up_to, fixed.up_to) == (80 * 2**30, 40 * 2**30)
    assert faulty.where == ("cols=4096",)
    assert (faulty.files, faulty.folder) == (["csrc/scale.cu"], str(tmp_path))


@pytest.mark.parametrize(
    "saved", [FILE.replace("\n", "\r\n").encode(), FILE.encode("utf-8-sig"), FILE.rstrip().encode()]
)
def test_it_reads_the_same_however_it_was_saved(tmp_path, saved):
    assert entries(tmp_path, saved) == entries(tmp_path, FILE)


@pytest.mark.parametrize(
    ("right", "wrong", "told"),
    [
        ('up-to = "40GiB"', 'upto = "40GiB"', ":14: there is no key 'upto'. Did you mean up-to?"),
        ('"40GiB"', '"lots"', ":14: up-to is wrong"),
        ('["csrc/scale_fixed.cu"]', "7", ":12: files should be a list"),
        ('files = ["csrc/scale.cu"]', "", ":4: an entry takes either files or a module"),
        ('name = "fixed"', 'name = "faulty"', ":11: the entry at"),
        ('name = "fixed"', "name = fixed", "line 11"),
        ("{ cols = 4096, heads = 8 }", '"cols=4096"', ":2: where should be a table"),
        ('up-to = "40GiB"', 'backward = "yes"', ":14: backward should be true or false"),
    ],
)
def test_a_mistake_gets_its_line_and_cause(tmp_path, right, wrong, told):
    with pytest.raises(Index64Error) as error:
        entries(tmp_path, FILE.replace(right, wrong))
    assert told in str(error.value)


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(Index64Error, match="not UTF-8"):
        entries(tmp_path, FILE.encode("utf-16"))


@pytest.fixture
def scales(project):
    (project.folder / "csrc").mkdir()
    for name in ("scale.cu", "scale_fixed.cu"):
        shutil.copy(EXAMPLES / name, project.folder / "csrc")
    project.write("index64.toml", FILE)
    return project


def test_from_a_folder_below_and_past_an_entry_that_does_not_build(scales):
    scales.write(
        "csrc/broken.cu",
        "__global__ void k() { oops; }\nvoid f(float* x, int n) { k<<<n, 1>>>(); }",
    )
    scales.write(
        "index64.toml", FILE + '[[check]]\nfiles = ["csrc/broken.cu"]\ncall = "f(float32[n], n)"\n'
    )
    scales.folder /= "csrc"
    done = scales.run("index64", "check", "--device=host")
    outcomes = {}
    for case in done.report["cases"]:
        outcomes.setdefault(case["op"], set()).add(case["outcome"])
    assert done.status == 1, done.output
    assert "failed" in outcomes["faulty"]
    assert "passed" in outcomes["fixed"]
    assert not outcomes["fixed"] & {"failed", "error"}
    assert outcomes["f"] == {"error"}
    assert "oops" in done.output
    assert "scale.cu:7" in done.output


def test_parts_in_workers_with_a_known_list_merge_into_the_whole(scales):
    scales.write("known.toml", 'format = 1\n[[known]]\nid = "faulty[*]"\nreason = "on its way"\n')
    shared = ["--device=host", "--known=known.toml", "-ksmall or past_int32"]
    for part, how in enumerate([["-n2"], ["--tx=popen"]], 1):
        done = scales.run(
            "index64", "check", f"--split={part}/2", f"--report={part}", *how, *shared
        )
        assert done.status == 0, done.output
    merged = scales.run("index64", "merge", "1", "2")
    assert merged.report["run"]["complete"]
    assert {case["op"] for case in merged.report["cases"] if case["outcome"] == "known"} == {
        "faulty"
    }


def test_pytest_runs_it(scales):
    done = scales.pytest("index64.toml", "-k", "small or rows_total_past_int32")
    failed = {case["op"] for case in done.report["cases"] if case["outcome"] == "failed"}
    assert (done.status, failed) == (1, {"faulty"}), done.output
    assert {case["op"] for case in done.report["cases"]} == {"faulty", "fixed"}


def test_a_slip_in_a_name_checks_nothing(scales):
    done = scales.run("index64", "check", "fixd")
    assert done.status == 2
    assert "Did you mean fixed?" in done.output
