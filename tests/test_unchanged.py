"""An entry is run again after any change that could alter its result, and after no other."""

import pytest

pytest.importorskip("triton")

KERNEL = """
import triton
import triton.language as tl

from lib.steps import step


@triton.jit
def {name}_kernel(x, n):
    at = tl.program_id(0).to(tl.int64) * 256 + tl.arange(0, 256)
    tl.store(x + at, step(), mask=at < n)
"""
LAUNCHER = """
import os
from pathlib import Path

BLOCK = int(Path(__file__).with_name("block.txt").read_text())


def fill(x):
    from lib.late import fill_kernel

    if not os.environ.get("LEAVE_OUT"):
        fill_kernel[(-(-len(x) // BLOCK),)](x, len(x))
"""
STEPS = "import triton\n\n\n@triton.jit\ndef step():\n    return 1.0\n"
CUDA = """#define NAME "sizes.h"
#include NAME
__global__ void ones_kernel(float* y) { y[blockIdx.x] = ONE; }
void ones(float* y, int n) { ones_kernel<<<n, 1>>>(y); }
"""
ENTRIES = """
[[check]]
files = ["lib/launcher.py"]
call = "fill(out(float32[n]))"

[[check]]
files = ["ones.cu"]
include = ["first", "second"]
call = "ones(out(float32[n]), n)"
"""


def test_each_kind_of_change_runs_the_entries_that_it_touches(project):
    for folder in ("lib", "first", "second"):
        (project.folder / folder).mkdir()
    files = {
        "lib/__init__.py": "from lib import idle\n",
        "lib/idle.py": KERNEL.format(name="idle"),
        "lib/late.py": KERNEL.format(name="fill"),
        "lib/launcher.py": LAUNCHER,
        "lib/steps.py": STEPS,
        "lib/block.txt": "256",
        "ones.cu": CUDA,
        "second/sizes.h": "#define ONE 1\n",
        "index64.toml": ENTRIES,
    }
    for name, text in files.items():
        project.write(name, text)

    def run_again(*words):
        done = project.run("index64", "check", "-k", "small", "--device=host", *words)
        assert len(done.cases) == 2, done.output
        return {"fill", "ones"} - set(done.report["run"].get("unchanged", ()))

    def after(name, old, new):
        files[name] = files.get(name, "").replace(old, new)
        project.write(name, files[name])
        return run_again()

    assert run_again() == {"fill", "ones"}
    assert run_again() == set()
    assert after("lib/idle.py", "* 256", "* 128\n    at = at") == set()
    assert after("lib/late.py", "at < n", "n > at") == {"fill"}
    assert after("lib/steps.py", "1.0", "2.0") == {"fill"}
    assert after("second/sizes.h", "1", "2") == {"ones"}
    assert after("index64.toml", "float32[n]), n", "float32[m]), m") == {"ones"}
    assert "ones" in after("first/sizes.h", "", "#define ONE 3\n")
    assert "fill" in after("lib/idle.py", "import triton\n", "import triton\ntriton.X = 1\n")
    assert "fill" in after("lib/block.txt", "256", "128")
    assert run_again("--fresh") == run_again("--up-to=9GiB") == {"fill", "ones"}
    project.environment["LEAVE_OUT"] = "1"
    assert "fill" in run_again()
