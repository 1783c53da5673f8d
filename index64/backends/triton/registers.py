"""Counts the registers of Triton kernels, with the compiler and the ptxas that Triton brings."""

from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import triton
from triton import knobs
from triton._C.libtriton import get_cache_invalidating_env_vars
from triton.backends.compiler import GPUTarget

from index64.backends.ptxas import CAPABILITY, usage_in
from index64.backends.target import Registers
from index64.backends.triton.launch import Build
from index64.emulator.build.cache import build_once, library_path


def _compiled(build: Build, folder: Path) -> Path:
    """Returns a file of what ptxas says as Triton runs it."""
    (source, options), said = build.recipe, folder / "usage.txt"
    with knobs.cache.scope(), knobs.nvidia.scope(), said.open("w") as log, redirect_stdout(log):
        # A kernel that Triton finds in its own cache is not assembled, and so has no log.
        knobs.cache.dir, knobs.nvidia.dump_ptxas_log = str(folder), True
        triton.compile(source, GPUTarget("cuda", CAPABILITY, 32), dict(options))
    return said


def registers_of(build: Build) -> Registers | None:
    """Returns None if the kernel does not compile for that GPU."""
    source, options = build.recipe
    settings = get_cache_invalidating_env_vars()
    kept = library_path("registers", source.hash(), options, settings, triton.__version__)
    try:
        said = build_once(kept.with_name("usage.txt"), partial(_compiled, build))
    except Exception:  # Triton has no common base for what its passes raise
        return None
    return max(usage_in(said.read_text()).values(), default=None)
