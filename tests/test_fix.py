"""index64 fix: the edits that it proposes, the patch that it writes, and the whole command."""

import json
import re
import shutil
import subprocess
from functools import partial
from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace

import pytest

from index64.backends.cuda.build import resources
from index64.backends.target import Registers
from index64.backends.widening import proposals
from index64.describe.request import Request
from index64.emulator.build.toolchain import cuda_home
from index64.model.errors import Index64Error
from index64.model.results import CaseResult, Edit, Overflow, Report
from index64.repair.advice import advice
from index64.repair.choosing import shared_first
from index64.repair.measuring import Measured, measure, timed
from index64.repair.patch import Patch, edited
from index64.repair.result import Repair
from index64.repair.search import Search
from index64.repair.summary import summary, unmended
from index64.repair.workspace import scratch_folder

EXAMPLES = Path(__file__).parents[1] / "examples"
TRITON = "import triton\nimport triton.language as tl\n\n\n@triton.jit\ndef kernel(x, n, stride):\n"


def first_patch(folder, files, sign, kind="signed_overflow"):
    """Returns the lines that change. The fault is where a file has `@@`."""
    for name, text in files.items():
        (folder / name).write_text(text.replace("@@", ""))
        if "@@" in text:
            before = text.partition("@@")[0].split("\n")
            location, column = f"{folder / name}:{len(before)}", len(before[-1]) + 1
    overflow = Overflow(column=column, kind=kind, sign=sign, left=2**31, right=2, type="int")
    place = {"device": "host", "mode": "probe", "outcome": "failed", "location": location}
    fault = CaseResult(id="a", op="a", overflow=overflow, **place)
    best, changed = proposals(fault, [folder / name for name in files])[0], []
    for file in (folder / name for name in files):
        old = file.read_bytes()
        new = edited(old, (each for each in best if each.file == str(file)))
        pairs = zip(old.splitlines(), new.splitlines(), strict=True)
        changed += (b.decode().strip() for a, b in pairs if a != b)
    return changed


@pytest.mark.parametrize(
    ("body", "sign", "expected"),
    [
        (
            "pid = tl.program_id(0)\nrow = pid // 4\nx += @@stride * row",
            "*",
            "pid = tl.program_id(0).to(tl.int64)",
        ),
        (
            "at = tl.program_id(0) * 8 + tl.arange(0, 8)\nx += @@at[:, None] * stride",
            "*",
            "at = tl.program_id(0).to(tl.int64) * 8 + tl.arange(0, 8)",
        ),
        ("row = tl.load(x)\nx += @@row * stride", "*", "row = tl.load(x).to(tl.int64)"),
        ("for i in range(4):\n    x += @@i * stride", "*", "x += tl.cast(i, tl.int64) * stride"),
        (
            "x += tl.program_id(0)\nfor i in range(4):\n    a = @@i * stride\n    b = n * stride",
            "*",
            "def kernel(x, n, stride: tl.int64):",
        ),
        (
            "for i in @@range(0, END, 8):\n    x += i",
            "+",
            "for i in range(0, tl.cast(END, tl.int64), 8):",
        ),
        ("row = n.to(tl.int32)\nx += @@row * stride", "*", "row = n.to(tl.int64)"),
        (
            "pid = tl.program_id(0)\nx += @@pid * stride\n"
            "tl.make_block_ptr(x, (n,), (1,), (pid * 8,), (8,), (0,))",
            "*",
            "x += pid.to(tl.int64) * stride",
        ),
    ],
    ids=["root", "tile", "index", "loop", "parameter", "bound", "cast", "block pointer"],
)
def test_a_triton_edit_is_at_the_root_unless_that_must_stay(tmp_path, body, sign, expected):
    text = TRITON + "".join(f"    {line}\n" for line in body.split("\n"))
    assert first_patch(tmp_path, {"k.py": text}, sign) == [expected]


@pytest.mark.parametrize(
    ("body", "sign", "expected"),
    [
        (
            "const int row = blockIdx.x;\nx[row @@* n] = 0;",
            "*",
            ["const int64_t row = blockIdx.x;"],
        ),
        (
            "unsigned int i = blockIdx.x @@* blockDim.x;",
            "*",
            ["int64_t i = static_cast<int64_t>(blockIdx.x) * blockDim.x;"],
        ),
        (
            "for (int i = 0; i < n; i @@+= 64) x[i] = 0;",
            "+",
            ["for (int64_t i = 0; i < n; i += 64) x[i] = 0;"],
        ),
        ("x[n @@* n] = 0;", "*", ["x[static_cast<int64_t>(n) * n] = 0;"]),
        (
            "const int m = n;\nconst int chunks = (m @@+ f(7)) / 8;",
            "+",
            ["const int chunks = (static_cast<int64_t>(m) + f(7)) / 8;"],
        ),
        (
            "int row = blockIdx.x;\nint start = (row * 2 + 1) @@* n;",
            "*",
            ["int64_t start = (static_cast<int64_t>(row) * 2 + 1) * n;"],
        ),
        (
            "int row = blockIdx.x;\nint start = row @@* n;\nx[n * row] = 0;",
            "*",
            ["int64_t row = blockIdx.x;", "int64_t start = row * n;"],
        ),
        ("@@EACH(i, n) x[i] = 0;", "+", ["#define EACH(i, n) for (int64_t i = 0; i < n; i += 9)"]),
    ],
    ids=["declaration", "built-in", "counter", "parameter", "quotient", "once", "twice", "macro"],
)
def test_a_cuda_edit_changes_a_declaration_where_it_can(tmp_path, body, sign, expected):
    text = "#define EACH(i, n) for (int i = 0; i < n; i += 9)\n"
    text += f"__global__ void kernel(float* x, int n) {{\n{body}\n}}\n"
    assert first_patch(tmp_path, {"k.cu": text}, sign) == expected


def test_the_casts_of_a_line_that_none_mends_come_to_an_end(tmp_path):
    (file := tmp_path / "k.py").write_text(f"{TRITON}    x += n * stride + 2 * n\n")
    overflow = Overflow(column=10, kind="signed_overflow", sign="*", left=2, right=2, type="int")
    place = {"device": "host", "mode": "probe", "outcome": "failed", "location": f"{file}:7"}
    fault = CaseResult(id="a", op="a", overflow=overflow, **place)
    for _ in range(4):
        for last in proposals(fault, [])[-1:]:
            file.write_bytes(edited(file.read_bytes(), last))
    assert proposals(fault, []) == []
    assert "cast(tl.cast" not in file.read_text()


def test_a_count_is_followed_through_parameters_and_a_header(tmp_path):
    source = """\
        template <typename T>
        __global__ void kernel(T* x, const int count, int width) {}
        void launch(float* x, int n) {
          kernel<float><<<1, 1>>>(x, n, 4);
        }
        void run(float* x, int64_t size) {
          int total = @@size;
          launch(x, total);
        }
        """
    files = {"k.cu": dedent(source), "k.h": "void launch(float* x, int n);\n"}
    assert first_patch(tmp_path, files, None, "narrowing") == [
        "__global__ void kernel(T* x, const int64_t count, int width) {}",
        "void launch(float* x, int64_t n) {",
        "int64_t total = size;",
        "void launch(float* x, int64_t n);",
    ]


def test_an_edit_keeps_the_mark_the_line_ends_and_the_encoding():
    data = b"\xef\xbb\xbfint a;\r\n/* \xe9 */ int b;\rint c;"
    edits = [Edit("", 1, 1, "int", "long"), Edit("", 2, 9, "int", "long")]
    assert edited(data, edits) == b"\xef\xbb\xbflong a;\r\n/* \xe9 */ long b;\rint c;"


def test_a_diff_shows_only_the_changed_lines_however_common_the_others_are(tmp_path):
    file, old = tmp_path / "k.cu", b"".join(b"int a%d;\n\n" % each for each in range(200)) + b"end"
    file.write_bytes(old)
    new = old.replace(b"int a7;", b"long a7;").replace(b"int a8;", b"long a8;") + b"s"
    lines = list(Patch({file: old}, {file: new}).unified(tmp_path))
    removed = [each for each in lines[2:] if each.startswith(b"-")]
    assert removed == [b"-int a7;\n", b"-int a8;\n", b"-end\n\\ No newline at end of file\n"]
    subprocess.run(["git", "apply"], input=b"".join(lines), cwd=tmp_path, check=True)
    assert file.read_bytes() == new


def test_a_kernel_that_only_the_patch_keeps_from_compiling_is_not_mended():
    used = Registers(32, 0)
    before = Measured(by_entry={"entry": {"kept": used, "lost": used}})
    after = Measured(
        by_entry={"other": {"kept": used}}, why_no_registers={"entry": "nvcc failed:\n why"}
    )
    repair = Repair(Patch({}, {}), {}, set(), set(), {}, before, after)
    assert "Registers were not counted for entry: nvcc failed: why" in summary(repair)
    [left] = unmended(repair, None)
    assert left.startswith("lost: with the patch")


@pytest.mark.parametrize(("again", "is_mended"), [("passed", True), ("skipped", False)])
def test_a_fault_is_mended_only_if_its_size_is_settled_again(tmp_path, again, is_mended):
    (file := tmp_path / "k.py").write_text(f"{TRITON}    x += tl.program_id(0) * stride\n")
    overflow = Overflow(column=9, kind="signed_overflow", sign="*", left=2, right=2, type="int")
    case = partial(CaseResult, op="k", device="host", mode="probe")
    grid = case(id="tall", sizes="n=1", outcome="failed", cause="invalid_launch")
    large = partial(case, id="large", sizes="n=2")
    first = large(outcome="failed", location=f"{file}:7", overflow=overflow)
    reports = iter([first, large(outcome=again, cause=None if is_mended else "budget")])
    checker = SimpleNamespace(
        check=lambda requests: Report({}, [grid, next(reports)]),
        tell=print,
        call=lambda function, *_: Measured() if function is measure else {},
    )
    search = Search([Request(str(file), "k()", folder=str(tmp_path))], checker, tmp_path / "copy")
    repair = search.run()
    assert summary(repair)[0].startswith(f"The patch mends {int(is_mended)} fault")
    assert any("k.py:7: no size" in e for e in unmended(repair, search.line_of)) != is_mended


@pytest.mark.parametrize(
    ("file", "guard"), [("k.py", "assert n <= 32"), ("k.cu", "if (!(n <= 32))")]
)
def test_the_guard_for_a_fault_with_no_line_is_in_its_kernels_language(file, guard):
    case = partial(CaseResult, id="a", op="k", device="host", mode="probe")
    fault = case(
        outcome="failed", reason="unwritten", limit=SimpleNamespace(name="n", most=32, sizes="")
    )
    aimed = case(outcome="passed", operations=[SimpleNamespace(location=f"{file}:3")])
    assert guard in advice(fault, [fault, aimed])[-1]


def test_an_edit_that_one_line_needs_is_taken_by_the_others_that_it_serves():
    alias, batch, cast = ((Edit("k.cu", line, 1, "int", "int64_t"),) for line in (1, 2, 3))
    choices = {"product": [batch, alias, cast], "narrowing": [alias], "other": [cast]}
    assert shared_first(choices) == {"product": alias, "narrowing": alias, "other": cast}
    assert shared_first({"product": choices["product"]}) == {"product": batch}


@pytest.mark.parametrize(
    ("outcome", "spilt", "is_taken"),
    [("passed", 4, True), ("passed", 8, False), ("skipped", 0, False), ("passed", None, False)],
    ids=["cheaper", "no cheaper", "unproven", "does not compile"],
)
def test_casts_replace_a_patch_that_spills_only_if_they_are_as_good(
    tmp_path, outcome, spilt, is_taken
):
    text = f"{TRITON}    row = tl.program_id(0)\n    x += row * stride + n * 2\n"
    at_the_root, cast = text.replace("(0)", "(0).to(tl.int64)"), "row.to(tl.int64) * stride"
    at_the_fault = text.replace("row * stride", cast)
    overflow = Overflow(column=10, kind="signed_overflow", sign="*", left=2, right=2, type="int")
    checked = []

    def case_of(request):
        checked.append(request.name)
        case = partial(CaseResult, id="large", op=request.name, device="host", mode="probe")
        return {
            text: case(outcome="failed", location=f"{request.file}:8", overflow=overflow),
            at_the_root: case(outcome="passed"),
            at_the_fault: case(outcome=outcome, cause="budget" if outcome == "skipped" else None),
        }[Path(request.file).read_text()]

    def registers(request):
        spills = {text: 0, at_the_root: 8, at_the_fault: spilt}[Path(request.file).read_text()]
        used = Registers(32, spills if request.name == "spilling" else 0)
        return {} if spills is None else {request.name: used}

    def call(function, requests, *_):
        measured = Measured(by_entry={each.name: registers(each) for each in requests})
        return measured if function is measure else {}

    files = [tmp_path / f"{name}.py" for name in ("spilling", "other")]
    for file in files:
        file.write_text(text)
    checker = SimpleNamespace(
        check=lambda requests: Report({}, list(map(case_of, requests))), tell=print, call=call
    )
    requests = [Request(str(e), "k()", name=e.stem, folder=str(tmp_path)) for e in files]
    repair = Search(requests, checker, tmp_path / "copy").run()
    expected = [at_the_fault if is_taken else at_the_root, at_the_root]
    assert [repair.patch.after[file].decode() for file in files] == expected
    assert summary(repair)[0] == "The patch mends 2 faults with 2 lines in 2 files."
    assert checked == ["spilling", "other", "spilling", "other", "spilling"]


def test_the_same_fix_works_in_the_same_private_folder_and_leaves_nothing(tmp_path):
    requests = [Request(str(tmp_path / "k.py"), "k()")]
    with scratch_folder(requests) as first:
        assert first.stat().st_mode & 0o777 == 0o700
    assert not first.exists()
    (first / "left by a killed run").mkdir(parents=True)
    with scratch_folder(requests) as again, scratch_folder(requests * 2) as other:
        assert (again, list(again.iterdir())) == (first, [])
        assert other != again
    first.symlink_to(tmp_path)
    with pytest.raises(Index64Error, match="cannot make"), scratch_folder(requests):
        pass
    first.unlink()


@pytest.mark.skipif(not cuda_home(), reason="needs nvcc")
def test_registers_are_counted_anew_only_after_an_edit(tmp_path, monkeypatch):
    (file := tmp_path / "k.cu").write_text('#include "k.h"\n__global__ void NAME(int* x) { ++*x; }')
    # As in a process of its own, which each of a fix's measurements has.
    registers_in = resources.registers_in.__wrapped__
    for name in ("first", "second"):
        (tmp_path / "k.h").write_text(f"#define NAME {name}")
        assert list(registers_in(file, (), ())) == [name]
    monkeypatch.setattr(resources, "_run", lambda tool, *_: {"c++filt": "kept"}[tool])
    assert list(registers_in(file, (), ())) == ["kept"]


@pytest.mark.skipif(not cuda_home(), reason="needs nvcc")
@pytest.mark.parametrize("word", ["ifdef", "ifndef"])
def test_registers_are_counted_with_or_without_the_operators_of_half(tmp_path, word):
    refusal = f"#{word} __CUDA_NO_HALF_OPERATORS__\n#error\n#endif\n"
    (file := tmp_path / "k.cu").write_text(refusal + "__global__ void k(int* x) { ++*x; }")
    assert list(resources.registers_in(file, (), ())) == ["k"]


def test_a_file_that_has_changed_since_its_check_is_left_alone(tmp_path):
    same, changed = tmp_path / "same.py", tmp_path / "changed.py"
    same.write_bytes(b"old\n")
    same.chmod(0o750)
    changed.write_bytes(b"newer\n")
    patch = Patch(*(dict.fromkeys([same, changed], each) for each in (b"old\n", b"new\n")))
    assert patch.apply() == [changed]
    assert (same.read_bytes(), same.stat().st_mode & 0o777) == (b"new\n", 0o750)
    assert changed.read_bytes() == b"newer\n"
    assert sorted(tmp_path.iterdir()) == [changed, same]


def test_a_failure_names_its_edit_and_only_apply_writes_it(project):
    pytest.importorskip("triton")
    file = Path(shutil.copy(EXAMPLES / "rms_norm.py", project.folder))
    before = file.read_bytes()
    call = "--call=rms_norm(float16[rows, 512], float16[512], 1e-6)"
    call = file.name, call, "-ksmall or past_uint32"
    failed = project.run("index64", "check", *call)
    assert "Fix: make rms_norm.py:10 read\n      start = tl.program_id(0).to(" in failed.output
    [result] = json.loads((failed.folder / "findings.sarif").read_text())["runs"][0]["results"]
    [change] = result["fixes"][0]["artifactChanges"][0]["replacements"]
    assert change["insertedContent"] == {"text": ".to(tl.int64)"}
    shown = project.run("index64", "fix", *call)
    assert (shown.status, file.read_bytes()) == (0, before), shown.output
    assert "+    start = tl.program_id(0).to(tl.int64) * cols" in shown.output
    assert re.search(r"rms_norm_kernel +\d+ -> \d+ +0 -> 0", shown.output), shown.output
    assert project.run("index64", "fix", *call, "--apply").status == 0
    assert file.read_bytes() == before.replace(b"(0) * cols", b"(0).to(tl.int64) * cols")


HIDDEN = """
import triton
import triton.language as tl


@triton.jit
def kernel(x, y, rows):
    row = tl.program_id(1)
    col = tl.arange(0, 65536)
    tl.store(y + row * 65536 + col, tl.load(x + row * 65536 + col))


def copy(x, y):
    kernel[1, len(x)](x, y, len(x))
"""


CLAMPED = """
#include <algorithm>
#include <cstdint>

__global__ void gather_kernel(const float* x, float* y, int planes, int width, int last) {
  const int plane = blockIdx.x;
  const int start = (plane * 2 + 1) * width * 4;
  y[plane] = x[start] + (std::min(start, last) > 0);
}

void gather(const float* x, float* y, int planes, int width) {
  gather_kernel<<<planes, 1>>>(x, y, planes, width, 1000);
}
"""


def test_the_arguments_beside_a_widened_one_follow_it(project):
    project.write("k.cu", CLAMPED)
    call = "gather(float32[planes, 8 * width], out(float32[planes]), planes, width)"
    # As for a long check, whose edits first meet only the sizes that showed the faults.
    start = "import index64.repair.search as e; e._QUICK_SECONDS = 0"
    project.write("command.py", f"{start}; import index64.cli; index64.cli.main()")
    done = project.run("command", "fix", "k.cu", "--call", call, "--apply")
    assert done.status == 0, done.output
    wide = CLAMPED.replace("int start = (plane", "int64_t start = (static_cast<int64_t>(plane)")
    wide = wide.replace("int last", "int64_t last")
    assert (project.folder / "k.cu").read_text() == wide


CARRIED = """
import triton
import triton.language as tl


@triton.jit
def start_of(row, stride):
    start = 0
    for _ in range(2):
        start += row * stride
    if row > 0:
        at = start // 2
    else:
        at = tl.zeros((), dtype=tl.int32)
    return at


@triton.jit
def kernel(x, y, stride):
    row = tl.program_id(0)
    tl.store(y + row, tl.load(x + start_of(row, stride)))


def first(x, y):
    kernel[(len(x),)](x, y, x.stride(0))
"""


def test_a_name_stays_of_one_type_through_a_loop_and_its_branches(project):
    pytest.importorskip("triton")
    project.write("ops.py", CARRIED)
    call = "--call=first(uint8[rows, 4096], out(uint8[rows]))"
    done = project.run("index64", "fix", "ops.py", call, "--apply", "-ksmall or past_uint32")
    assert done.status == 0, done.output
    wide = CARRIED.replace("= 0", "= tl.cast(0, tl.int64)").replace("int32", "int64")
    wide = wide.replace("row * stride", "tl.cast(row, tl.int64) * stride")
    assert (project.folder / "ops.py").read_text() == wide


STORED = """
import torch
import triton
import triton.language as tl


@triton.jit
def kernel(x, y, stride):
    row = tl.program_id(0)
    tl.store(y + row, tl.load(x + row * stride))


@triton.jit
def starts_kernel(starts, stride):
    row = tl.program_id(0)
    tl.store(starts + row, row * stride)


@triton.jit
def gather_kernel(x, starts, y):
    row = tl.program_id(0)
    tl.store(y + row, tl.load(x + tl.load(starts + row)))


def direct(x, y):
    kernel[(len(x),)](x, y, x.stride(0))


def stored(x, starts, y):
    starts_kernel[(len(x),)](starts, x.stride(0))
    gather_kernel[(len(x),)](x, starts, y)
"""


def test_edits_that_mend_nothing_are_not_in_the_patch(project):
    pytest.importorskip("triton")
    project.write("ops.py", STORED)
    calls = {"direct": "", "stored": "out(int32[rows]), "}
    entry = '[[check]]\nfiles = ["ops.py"]\ncall = "{}(uint8[rows, 4096], {}out(uint8[rows]))"\n'
    project.write("index64.toml", "".join(entry.format(*each) for each in calls.items()))
    done = project.run("index64", "fix", "--apply", "-ksmall or past_uint32")
    assert (done.status, "Not mended:\nops.py:16: " in done.output) == (1, True), done.output
    assert (project.folder / "ops.py").read_text() == STORED.replace("(0)", "(0).to(tl.int64)", 1)


def test_a_grids_limit_gets_a_guard_and_no_edit(project):
    pytest.importorskip("triton")
    project.write("ops.py", HIDDEN)
    call = "--call=copy(uint8[rows, 65536], out(uint8[rows, 65536]))"
    done = project.run("index64", "fix", "ops.py", call, "--apply")
    assert done.status == 1, done.output
    assert "assert rows <= 65535" in done.output
    assert (project.folder / "ops.py").read_text() == HIDDEN.replace("(1)", "(1).to(tl.int64)")


def test_a_package_with_no_init_file_does_not_have_its_parts_hide_other_packages(project):
    pytest.importorskip("triton")
    for part in ("ops", "triton"):
        (project.folder / "src/mine" / part).mkdir(parents=True)
        project.write(f"src/mine/{part}/__init__.py", "")
    shutil.copy(EXAMPLES / "rms_norm.py", project.folder / "src/mine/ops")
    call = "--call=rms_norm(float16[rows, 512], float16[512], 1e-6)"
    done = project.run(
        "index64", "fix", "-m", "mine.ops.rms_norm", "-Isrc", call, "-ksmall or aimed"
    )
    assert (done.status, "mends 1 fault with 1 line" in done.output) == (0, True), done.output


def test_a_call_is_timed_below_the_size_of_its_fault():
    call = "scale(float32[rows, 64], out(float32[rows, 64]), rows, 64, 0.5)"
    [(name, seconds)] = timed([Request(str(EXAMPLES / "scale.cu"), call)], "cpu", 2**12).items()
    assert (name, 0 < seconds < float("inf")) == ("scale", True)
