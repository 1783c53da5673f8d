"""Counts the registers of Triton kernels, with the compiler and the ptxas that Triton brings."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import get_ptxas

from index64.backends.ptxas import CAPABILITY, usage_in
from index64.backends.target import Registers
from index64.backends.triton.launch import Build


@cache
def registers_of(build: Build) -> Registers | None:
    """Returns None if the kernel does not compile for that GPU."""
    source, options = build.recipe
    try:
        ptx = triton.compile(source, GPUTarget("cuda", CAPABILITY, 32), dict(options)).asm["ptx"]
    except Exception:  # Triton has no common base for what its passes raise
        return None
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "kernel.ptx")).write_text(ptx)
        command = [get_ptxas(CAPABILITY).path, f"-arch=sm_{CAPABILITY}a", "-v", file]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return max(usage_in(done.stderr).values(), default=None)
