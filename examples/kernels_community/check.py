"""Checks a copy of huggingface/kernels-community: python check.py COPY [PACKAGE...]

It needs Python 3.11, and einops and requests for two packages.
Reports go to index64-report/ in the working directory.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomllib

# kernel-builder writes this module into each package as it builds it.
OPS_MODULE = """import torch

ops = torch.ops.{name}


def add_op_namespace_prefix(operator):
    return "{name}::" + operator
"""


def arguments(entry: dict[str, Any]) -> Iterator[str]:
    yield from entry.get("files") or ["-m", entry["module"]]
    yield f"--call={entry['call']}"
    yield from (f"--where={name}={value}" for name, value in entry.get("where", {}).items())
    yield from (f"-I{folder}" for folder in entry.get("include", []))
    yield from (f"-D{macro}" for macro in entry.get("define", []))
    yield from ["--backward"] * entry.get("backward", False)


def prepare(copy: Path, entry: dict[str, Any]) -> None:
    if name := entry.get("module", "").partition(".")[0]:
        generated = copy / entry["include"][0] / name / "_ops.py"
        if not generated.exists():
            generated.write_text(OPS_MODULE.format(name=name))


def check(copy: Path, entry: dict[str, Any]) -> int:
    prepare(copy, entry)
    report = Path("index64-report", entry["name"]).absolute()
    command = [sys.executable, "-m", "index64", "check", *arguments(entry), f"--report={report}"]
    started = time.monotonic()
    status = subprocess.call(command, cwd=copy, env=os.environ | entry.get("environment", {}))
    print(
        f"{entry['name']}: exit status {status} in {time.monotonic() - started:.0f} s", flush=True
    )
    return status


if __name__ == "__main__":
    if len(sys.argv) < 2 or not Path(sys.argv[1]).is_dir():
        sys.exit(__doc__)
    entries = tomllib.loads(Path(__file__).with_name("calls.toml").read_text())["check"]
    chosen = [each for each in entries if each["name"].startswith(tuple(sys.argv[2:]) or "")]
    sys.exit(max((check(Path(sys.argv[1]), each) for each in chosen), default=2))
