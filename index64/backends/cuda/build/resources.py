"""What nvcc makes of an operator's kernels: registers, spills and 64-bit divisions."""

import re
import subprocess
import sysconfig
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import torch

from index64.backends.cuda.build.recipes import NO_HALF_OPERATORS
from index64.backends.cuda.build.request import BuildRequest
from index64.backends.cuda.source.files import read_source, uses_torch
from index64.backends.ptxas import CAPABILITY, most_by_kernel, usage_in
from index64.backends.target import Registers
from index64.emulator.build import headers
from index64.emulator.build.cache import build_once, library_path
from index64.emulator.build.toolchain import cuda_home, nvcc
from index64.model.errors import BuildError
from index64.model.results import KernelResources

_ARCHITECTURE = f"-arch=sm_{CAPABILITY}"
_ENTRY = re.compile(r"\.entry (\w+)")
_NESTED = r"<[^<>]*>"
_DIVISION = re.compile(r"\b(?:div|rem)\.[su]64\b")


def _run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise BuildError(f"{Path(command[0]).name} failed:\n{done.stderr.strip()[-2000:]}")
    return done.stdout + done.stderr


def _nvcc(folder: Path, *arguments: str | Path) -> str:
    """Compiles for a GPU, and lists the headers in the folder, where the cache looks for them."""
    home, listing = cuda_home(), folder / f"unit{headers.LISTING}"
    assert home is not None
    return _run(home / "bin/nvcc", "-O3", _ARCHITECTURE, "-MD", "-MF", listing, *arguments)


def _short_name(mangled: str) -> tuple[str, int | None]:
    """Returns the kernel less its namespaces, and the width of its last `int` or `long`
    argument.
    """
    name = re.sub(r"(\w+|\(anonymous namespace\))::", "", _run("c++filt", "--no-params", mangled))
    name = name.strip().replace(" >", ">")
    arguments = name.partition("<")[2].removesuffix(">")
    while re.search(_NESTED, arguments):
        arguments = re.sub(_NESTED, "", arguments)
    parts = map(str.strip, arguments.split(","))
    widths = [64 if part == "long" else 32 for part in parts if part in ("int", "long")]
    return name, widths[-1] if widths else None


def can_measure(request: BuildRequest) -> bool:
    return cuda_home() is not None and not uses_torch([read_source(request.source)])


def _compiled(request: BuildRequest, flags: Sequence[str], folder: Path) -> Path:
    """Returns a file of what ptxas says, a zero byte, and the PTX."""
    home, unit, ptx = cuda_home(), folder / "unit.cu", folder / "unit.ptx"
    assert home is not None
    unit.write_text("".join(f"auto* wanted{n} = &{f};\n" for n, f in enumerate(request.functions)))
    options = [*(f"-I{each}" for each in request.include_dirs), *flags]
    options += [*(f"-D{each}" for each in request.defines), "-include", str(request.source)]
    _nvcc(folder, "-std=c++17", *options, "-ptx", unit, "-o", ptx)
    usage = _run(home / "bin/ptxas", _ARCHITECTURE, "-v", ptx, "-o", folder / "unit.cubin")
    ptx.write_text(f"{usage}\0{ptx.read_text()}")
    return ptx


def kernel_resources(op: str, request: BuildRequest, *flags: str) -> list[KernelResources]:
    key = request.units(), request.functions, request.defines, flags, nvcc().version
    kept = library_path("resources", key, _ARCHITECTURE).with_name("unit.ptx")
    usage, _, ptx = build_once(kept, partial(_compiled, request, flags)).read_text().partition("\0")
    _, *pieces = _ENTRY.split(ptx)
    bodies = dict(zip(pieces[::2], pieces[1::2], strict=True))
    found = [
        KernelResources(
            op,
            *_short_name(mangled),
            *used,
            len(_DIVISION.findall(bodies[mangled])),
        )
        for mangled, used in usage_in(usage).items()
    ]
    return sorted(found, key=lambda each: each.kernel)


@cache
def registers_in(
    file: Path, include_dirs: tuple[Path, ...], defines: tuple[str, ...]
) -> dict[str, Registers]:
    """Returns the most that any instance of each of a file's kernels needs, if there is an nvcc."""
    if not cuda_home():
        return {}
    headers_of_torch = Path(torch.__file__).with_name("include")
    folders = [*include_dirs, headers_of_torch, headers_of_torch / "torch/csrc/api/include"]
    folders += [Path(sysconfig.get_path("include"))]
    wheels = sorted(Path(torch.__file__).parents[1].glob("nvidia/*/include"))
    options = [*(f"-I{each}" for each in folders), *(f"-D{each}" for each in defines)]
    options += [f"-Xcompiler=-idirafter{each}" for each in wheels]
    options += ["-std=c++20", "-w", "--extended-lambda", "--expt-relaxed-constexpr"]
    options += ["-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE", "-cubin", "-Xptxas=-v"]

    def compiled(folder: Path) -> Path:
        said = folder / "usage.txt"
        run = partial(_nvcc, folder, *options, file, "-o", folder / "cubin")
        try:
            said.write_text(run())
        except BuildError:
            # torch's builds turn off the operators of `__half`, and a file may rely on that.
            said.write_text(run(*NO_HALF_OPERATORS))
        return said

    # With many instances of a template this takes minutes, and the unpatched file is asked again.
    key = file, read_source(file), options, nvcc().version, torch.__version__
    kept = library_path("registers", key).with_name("usage.txt")
    said = build_once(kept, compiled, [file.parent, *include_dirs], [headers_of_torch, *wheels])
    usage = usage_in(said.read_text()).items()
    return most_by_kernel((_short_name(each)[0].partition("<")[0], used) for each, used in usage)
