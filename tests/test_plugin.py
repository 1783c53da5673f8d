"""The plugin in someone else's project."""

import re

from user_project import TESTS


def test_a_project_that_uses_none_of_it_is_left_alone(project):
    project.write(
        "test_it.py",
        """
        import signal, sys

        def test_it(request):
            assert request.config.pluginmanager.has_plugin("index64.plugin")
            assert not {"torch", "numpy", "jinja2", "rich", "index64.probe"} & set(sys.modules)
            assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
            assert request.fixturenames == ["request"]
            assert not request.node.user_properties
        """,
    )
    # pytest-benchmark makes a folder of its own in every run.
    done = project.finish(project.start("pytest", "-q", "-p", "no:benchmark"))
    assert done.status == 0, done.output
    assert "index64" not in done.output
    assert {path.name for path in project.folder.iterdir()} <= {"test_it.py", "__pycache__"}
    assert not project.folder.with_name(f"{project.folder.name}-ledger").exists()


PLAIN = """
import unittest
import pytest, torch

memory = pytest.mark.index64_memory

@memory("1MiB")
def test_fits(index64_device, index64_input, index64_output, index64_compare):
    x, y = index64_input((3, 500), torch.float32), index64_input((3, 500), torch.float32)
    assert x.device == index64_device and not torch.equal(x, y) and not torch.equal(x[0], x[1])
    out = index64_output(x.shape, x.dtype)
    out[:2] = x[:2]
    with pytest.raises(AssertionError, match=r"500 elements of actual never written.*\\[2, 0\\]"):
        index64_compare(out, x)
    out[2] = x[2] + 0.25
    with pytest.raises(AssertionError, match="500 elements of actual wrong"):
        index64_compare(out, lambda box: x[box])
    index64_compare(out, x, atol=0.5)
    with pytest.raises(AssertionError, match="should be torch.float64"):
        index64_compare(out, x.double())

@memory("3GiB")
class TestLarge:
    def test_skips(self): pass

    @memory(2**20, "cpu")
    def test_nearest_counts(self): pass

class TestUnit(unittest.TestCase):
    @memory("3GiB")
    def test_skips_too(self): pass

@pytest.mark.parametrize("n", [1, pytest.param(2, marks=memory(size="3GiB")), 3])
def test_each(n): pass

@memory("1MiB", device="cuda:999")
def test_absent(): pass

@memory("lots")
def test_bad(): pass
"""


def test_the_marker_and_the_fixtures(project):
    project.write("test_it.py", PLAIN)
    done = project.pytest("-v", "-rs", "--index64-memory=64MiB")
    assert dict(re.findall(r"::(test_\S+) ([A-Z]+)", done.output)) == {
        "test_fits": "PASSED",
        "test_skips": "SKIPPED",
        "test_nearest_counts": "PASSED",
        "test_skips_too": "SKIPPED",
        "test_each[1]": "PASSED",
        "test_each[2]": "SKIPPED",
        "test_each[3]": "PASSED",
        "test_absent": "SKIPPED",
        "test_bad": "ERROR",
    }, done.output
    assert re.search(r"needs 3(\.0+)? GiB of memory, and 64(\.0+)? MiB is free", done.output)
    assert re.search("index64_memory: .*lots", done.output)
    assert not done.folder.exists()

    strict = project.pytest("-k", "test_each", "--index64-memory=64MiB", "--index64-strict")
    assert strict.status == 1
    assert re.search("2 passed.* 1 error", strict.output)


OPERATORS = """
import torch
from dataclasses import replace
from index64 import InOut, Input, Operator, Output, Size, by_rows, indices

SIZES = [Size("small", {"n": 37})]

gather = Operator(
    "gather",
    kernel=torch.index_select,
    tensors=lambda p: {
        "x": Input(p.dtype, (p.n, 3), strides=(2, 1000), offset=5),
        "at": indices(torch.int64, (9,), p.n),
        "out": Output(p.dtype, (9, 3), returned=True),
    },
    launch=lambda kernel, t, p: kernel(t.x, 0, t.at),
    golden=lambda t, p, box: t.x[t.at[box[0]]][:, box[1]],
    sizes=SIZES,
)
ignores_strides = replace(
    gather,
    name="ignores_strides",
    kernel=lambda x, dim, at: x.as_strided(x.shape, (3, 1))[at],
)
misshapen = replace(gather, name="misshapen", kernel=lambda x, dim, at: x[at].T)

step = Operator(
    "step",
    kernel=lambda x, old: (old.copy_(x), x.add_(1.001)),
    tensors=lambda p: {"x": InOut(p.dtype, (p.n,)), "old": Output(p.dtype, (p.n,))},
    launch=lambda kernel, t, p: kernel(t.x, t.old),
    golden={"x": lambda t, p, box: t.x[box] + 1, "old": lambda t, p, box: t.x[box]},
    atol=0.01,
    sizes=SIZES,
)
exact_step = replace(step, name="exact_step", atol=0)

long_rows = Operator(
    "long_rows",
    kernel=torch.cumsum,
    dtypes=[torch.int64],
    tensors=lambda p: {"x": Input(p.dtype, (2, p.n)), "out": Output(p.dtype, (2, p.n))},
    launch=lambda kernel, t, p: kernel(t.x, 1, out=t.out),
    golden=by_rows(lambda x: torch.from_numpy(x.numpy().cumsum(-1)), "x"),
    sizes=[Size("small", {"n": 2**20 + 3})],
)
"""


def test_operators_as_users_describe_them(project):
    manual = (TESTS.parent / "docs/golden.md").read_text()
    project.write("test_manual.py", re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1])
    project.write("test_it.py", OPERATORS)
    marked = "import pytest\nfrom runner_operators import copier\nIT = copier('marked')\n"
    project.write("test_marked.py", f"{marked}pytestmark = pytest.mark.skip('not today')")
    project.write("test_notes.txt", ">>> 1\n1\n")
    done = project.pytest("-k", "small or marked", "--doctest-modules")
    assert [(case["op"], case["outcome"]) for case in done.report["cases"]] == [
        ("gather", "passed"),
        ("ignores_strides", "failed"),
        ("misshapen", "failed"),
        ("step", "passed"),
        ("exact_step", "failed"),
        ("long_rows", "passed"),
        ("softmax", "passed"),
        ("marked", "skipped"),
    ], done.output
    assert done.cases["marked[int16-n1001]"]["reason"] == "not today"
    assert (done.status, done.report["run"]["complete"]) == (1, True)
