"""Finds the compilers, and tells one installation from another."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

import torch

from index64.model.errors import ToolchainError

# As in pyproject.toml. emulator/instrument reads the IR of this one's clang.
_ZIGLANG = "0.17.1"
NO_CLANG = f"CUDA on the host needs the clang of `pip install ziglang=={_ZIGLANG}`"


@dataclass(frozen=True)
class Compiler:
    path: str
    version: str


def host_compiler() -> Compiler:
    """Returns the system's compiler."""
    if chosen := os.environ.get("INDEX64_CXX"):
        if compiler := _identify(shutil.which(chosen)):
            return compiler
        raise ToolchainError(f"INDEX64_CXX is {chosen!r}, which is not a compiler that runs")
    for name in ("g++", "clang++", "c++"):
        if compiler := _identify(shutil.which(name)):
            return compiler
    raise ToolchainError(
        "no C++ compiler is on PATH: install g++ or clang, or name one in INDEX64_CXX"
    )


@cache
def bundled_clang() -> str | None:
    """Returns the `zig` program, if it is installed."""
    packages = metadata.distributions(name="ziglang")
    return next(
        (str(p.locate_file("ziglang/zig")) for p in packages if p.version == _ZIGLANG), None
    )


def _output(*command: str) -> str | None:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return done.stdout + done.stderr


@cache
def _identify(path: str | None) -> Compiler | None:
    version = path and _output(path, "--version")
    return Compiler(os.path.abspath(path), version) if path and version else None


@cache
def _toolkit_of(program: str) -> Path | None:
    # nvcc may be a wrapper far from its toolkit. A dry run prints the true top.
    plan = _output(program, "--dryrun", "-x", "cu", "-c", os.devnull) or ""
    top = re.search(r"^#\$ TOP=(.+)$", plan, re.MULTILINE)
    homes = [Path(top[1]).resolve()] if top else []
    homes += [Path(program).resolve().parent.parent] if plan else []
    return next((home for home in homes if (home / "bin" / "nvcc").exists()), None)


def cuda_home() -> Path | None:
    named = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH")]
    candidates = [f"{home}/bin/nvcc" for home in named if home]
    found = map(shutil.which, (*candidates, "nvcc", "/usr/local/cuda/bin/nvcc"))
    return next(filter(None, (_toolkit_of(each) for each in found if each)), None)


@cache
def keyed_folders() -> tuple[Path, ...]:
    """Returns the folders whose headers change only with a version that a build's key holds."""
    folders = [
        Path(__file__).parents[1],
        Path(__file__).parents[2] / "backends",
        Path(torch.__file__).parent,
    ]
    return (*folders, Path("/usr/include/c++"), Path("/usr/lib/gcc"))


def cuda_problem() -> str | None:
    """Returns why CUDA builds cannot be made here, or None if they can. They need no GPU."""
    if torch.version.cuda is None:
        return f"torch {torch.__version__} is built without CUDA: install a CUDA build of torch"
    if cuda_home() is None:
        return "no working nvcc was found: install the CUDA toolkit, or set CUDA_HOME"
    return host_problem()


def host_problem() -> str | None:
    try:
        host_compiler()
    except ToolchainError as error:
        return str(error)
    return None


def nvcc() -> Compiler:
    """Returns the toolkit's compiler, which by itself needs no CUDA build of torch."""
    if not (compiler := _identify(f"{cuda_home()}/bin/nvcc")):
        raise ToolchainError(f"{cuda_home()}/bin/nvcc does not run")
    return compiler


def cuda_compiler() -> Compiler:
    if problem := cuda_problem():
        raise ToolchainError(problem)
    return nvcc()


def cuda_architectures() -> str:
    """Returns a value for TORCH_CUDA_ARCH_LIST: the user's, else the GPUs' own, else a portable
    one.
    """
    chosen = os.environ.get("TORCH_CUDA_ARCH_LIST")
    if chosen and chosen != "native":
        return chosen
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    present = sorted({torch.cuda.get_device_capability(index) for index in range(count)})
    return ";".join(f"{major}.{minor}" for major, minor in present) or "8.0+PTX"


@cache
def cpu_features() -> str:
    """Returns what `-march=native` depends on, so that machines can share a cache."""
    try:
        with open("/proc/cpuinfo") as lines:
            return next((line for line in lines if line.startswith(("flags", "Features"))), "")
    except OSError:
        return platform.processor()


def demangled(symbols: Sequence[str]) -> list[str]:
    return (_output("c++filt", "--", *symbols) or "").splitlines() or list(symbols)


def path_with_ninja() -> str:
    """Returns PATH with ninja on it, even when its virtual environment is not activated."""
    path = os.environ.get("PATH", os.defpath)
    try:
        import ninja
    except ImportError:
        pass
    else:
        path = os.pathsep.join(filter(None, (path, ninja.BIN_DIR)))
    if shutil.which("ninja", path=path) is None:
        raise ToolchainError("ninja is missing: run `pip install ninja`")
    return path
