"""The compiler flags of each back end."""

import re
import sys
import sysconfig
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import torch

from index64.backends.cuda.build.toolkit import Toolkit, clang_resources
from index64.backends.cuda.lowering import driver
from index64.backends.cuda.lowering.clang import Job
from index64.backends.cuda.source.files import uses_torch
from index64.emulator import device
from index64.emulator.build.cache import Recipe, digest_of, library_path
from index64.emulator.build.driver import LINKED
from index64.emulator.build.toolchain import (
    NO_CLANG,
    bundled_clang,
    cuda_architectures,
    cuda_compiler,
    host_compiler,
    keyed_folders,
)
from index64.emulator.library import INCLUDE
from index64.model.errors import ToolchainError

_HERE = Path(__file__).resolve().parent.parent
BINDING, HOST = _HERE / "binding" / "include", _HERE / "host"
LEAN_TORCH = BINDING / "lean"
# Headers that a project's own build would write.
_GENERATED = BINDING / "generated"
_TORCH = Path(torch.__file__).resolve().parent / "include"
# What a build for the host is made by, besides the headers.
_LOWERING = _HERE / "lowering", INCLUDE.parent / "instrument"
# That of a plain file, that of a torch extension, and what both include.
_PRELUDES = (
    HOST / "include" / "index64_cuda_prelude.h",
    BINDING / "index64_torch_base.h",
    BINDING / "index64_standard_headers.h",
)
# It picks the entry points that a launch calls. With a CUDA newer than it knows, clang picks the
# oldest, which no header declares any more.
_LAUNCH_ABI = "12.8"
_SYSTEM = ("/usr/include/", "/usr/lib/", "/usr/local/include/", "/index64-")
# A folder of the user's that has one of these comes before the prelude's own.
_IN_PRELUDES = (
    "cuda.h",
    "cuda_runtime.h",
    "ATen/core",
    "ATen/cuda",
    "c10",
    "torch/csrc",
    "pybind11",
)
# The PTX version only says which intrinsics exist.
_PTX = "ptx87"
# clang turns these down, and nvcc takes them.
_AS_NVCC = (
    *("-Wno-c++11-narrowing", "-Wno-missing-template-arg-list-after-template-kw", "-Wno-register"),
    *("-Wno-invalid-constexpr", "-Wno-invalid-specialization", "-fgpu-defer-diag"),
    # A kernel may launch another, or use another file's variables. Libraries are not told so.
    *("-Xclang", "-fgpu-rdc", "-cuid=index64", "-U__CLANG_RDC__"),
    *("-D__CUDACC_EXTENDED_LAMBDA__", "-D__CUDACC_RELAXED_CONSTEXPR__", "-ferror-limit=3"),
)

_NEEDS_CPP20 = re.compile(
    r"<(?:bit|concepts|numbers|ranges|span)>|\bconsteval\b|\bconcept \w+ =|^\s*requires\b", re.M
)
_ASKS_AT_RUN_TIME = re.compile(r"(?:\.|->)\s*major\b|ComputeCapabilityMajor")
_ARCHITECTURE_TEST = re.compile(
    r"(?P<is_defined>(?:defined|ifn?def)[\s(]*)?\b__CUDA_ARCH__\b"
    r"(?:[\s)]*(?P<relation>[<>]=?|[=!]=)[\s(]*(?P<number>\d+))?"
)
_HALF_SWITCHES = ("HALF_OPERATORS", "HALF_CONVERSIONS", "BFLOAT16_CONVERSIONS", "HALF2_OPERATORS")
NO_HALF_OPERATORS = tuple(f"-D__CUDA_NO_{switch}__" for switch in _HALF_SWITCHES)
_ALLOW_HALF = tuple(f"-U__CUDA_NO_{switch}__" for switch in _HALF_SWITCHES)
# Only the entry points are exported, so that variants of one file can share a process.
_LINK = (
    "-Xlinker",
    f"--version-script={BINDING / 'exports.txt'}",
    "-Wl,--gc-sections",
    "-Wl,--wrap=exit,--wrap=abort,--wrap=__assert_fail,--wrap=__cxa_throw",
)
_LAUNCHES = (
    "__cudaPushCallConfiguration",
    "cudaLaunchKernel",
    "cudaLaunchKernelExC",
    "cudaLaunchCooperativeKernel",
)
_How = TypeVar("_How", Recipe, Job)
_SECTIONS = ("-fvisibility=hidden", "-ffunction-sections", "-fdata-sections")


def _standard(texts: Collection[str]) -> list[str]:
    if uses_torch(texts):
        return []  # torch chooses
    return ["-std=c++20" if any(map(_NEEDS_CPP20.search, texts)) else "-std=c++17"]


def _thresholds(text: str) -> Iterator[int | None]:
    """Yields each capability from which on a test of the architecture comes out otherwise."""
    if _ASKS_AT_RUN_TIME.search(text):
        yield None
    for test in _ARCHITECTURE_TEST.finditer(text):
        if test["relation"]:
            number, relation = int(test["number"]), test["relation"]
            if relation not in (">", "<="):
                yield -(-number // 10)
            if relation not in (">=", "<"):
                yield number // 10 + 1
        elif not test["is_defined"]:
            yield None


def _capability(texts: Collection[str]) -> int:
    """Returns the compute capability to build these files for.

    Code that cannot tell architectures apart shares one build between them.
    """
    thresholds = [each for text in texts for each in _thresholds(text)]
    return device.asked_capability(thresholds) if thresholds else device.GPU.capability


def cuda_recipe(texts: Collection[str], folders: Sequence[Path], is_linked: bool) -> Recipe:
    toolkit = Path(cuda_compiler().path).parent.parent
    flags = ["-O3", "-lineinfo", "-w", "--extended-lambda", *_standard(texts)]
    flags += [f"-Xcompiler={flag}" for flag in (*_SECTIONS, "-U_FORTIFY_SOURCE")]
    if not uses_torch(texts):
        flags += _ALLOW_HALF
    if is_linked:
        flags.append(LINKED)
    link = [*_LINK, *(f"-Wl,--wrap={name}" for name in (*_LAUNCHES, "cudaGetLastError"))]
    link += [f"-Wl,-rpath,{toolkit / name}" for name in ("lib64", "lib")]
    # A small toolkit lacks the libraries' headers, which the wheels beside torch carry.
    wheels = Path(torch.__file__).parent.parent / "nvidia"
    flags += [f"-Xcompiler=-idirafter{folder}" for folder in sorted(wheels.glob("*/include"))]
    if any("cublas" in text for text in texts) and any(toolkit.glob("lib*/libcublas.so")):
        link += ["-lcublas", "-lcublasLt"]
    includes = (BINDING, *folders, LEAN_TORCH, _GENERATED)
    return Recipe(host_compiler(), flags, link, includes, uses_torch(texts), cuda_architectures())


def host_recipe(texts: Collection[str], kit: Toolkit) -> Recipe:
    """Returns the recipe that links a library for the host.

    Each source has a Job that says how it is compiled.
    """
    keyed = *keyed_folders(), *kit.folders, *kit.fallbacks, clang_resources()
    link = [*_LINK, "-pthread"]
    return Recipe(host_compiler(), (), link, (), uses_torch(texts), None, driver.__name__, keyed)


def host_job(texts: Collection[str], folders: Sequence[Path], kit: Toolkit) -> Job:
    """Returns what all the files of a build for the host have in common."""
    if not (zig := bundled_clang()):
        raise ToolchainError(NO_CLANG)
    resources, (major, minor) = clang_resources(), kit.version
    capability, with_torch = _capability(texts), uses_torch(texts)
    flags = [
        *("-nocudainc", "-nocudalib", f"-resource-dir={resources}", *_AS_NVCC),
        *(f"--cuda-gpu-arch=sm_{capability}", f"--cuda-feature=+{_PTX}"),
        *("-Xclang", f"-target-sdk-version={_LAUNCH_ABI}", f"-D__CUDA_ARCH_LIST__={capability}0"),
        *(f"-D__CUDACC_VER_MAJOR__={major}", f"-D__CUDACC_VER_MINOR__={minor}"),
        *("-D__CUDACC_VER_BUILD__=0", "-DTORCH_EXTENSION_NAME=index64"),
        *device.compiler_flags(capability),
        "-std=gnu++20" if with_torch or any(map(_NEEDS_CPP20.search, texts)) else "-std=gnu++17",
    ]
    searched = [
        BINDING,
        HOST / "include",
        INCLUDE,
        resources / "include/cuda_wrappers",
        *kit.folders,
    ]
    python = Path(sysconfig.get_path("include")).resolve()
    if with_torch:
        flags += NO_HALF_OPERATORS  # as torch does for nvcc
        flags += ["-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE", "-DTORCH_API_INCLUDE_EXTENSION_H"]
        searched += [LEAN_TORCH, _TORCH, _TORCH / "torch/csrc/api/include", python]
    flags += (f"-isystem{each}" for each in searched)
    flags += (f"-idirafter{each}" for each in (*kit.fallbacks, _GENERATED))
    supplied = _HERE, INCLUDE, resources, *kit.folders, *kit.fallbacks, _TORCH, python
    preludes = list(map(digest_of, _PRELUDES))
    return Job(
        zig,
        library_path("", preludes, kit, zig, host_compiler(), sys.version).parent.name,
        "".join(map(digest_of, (BINDING, HOST, INCLUDE))),
        "".join(map(digest_of, _LOWERING)),
        flags,
        str(_PRELUDES[with_torch]),
        [*(f"{each.resolve()}/" for each in supplied), *_SYSTEM],
        [str(each) for each in folders],
        any((folder / name).exists() for folder in folders for name in _IN_PRELUDES),
    )


def with_half_operators(how: _How) -> _How:
    """Returns the same build with the operators of `__half`, which torch switches off and many
    projects on again.
    """
    return replace(how, flags=[*how.flags, *_ALLOW_HALF])
