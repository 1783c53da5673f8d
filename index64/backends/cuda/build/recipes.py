"""The compiler flags of each back end."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from index64.backends.cuda.source.files import uses_torch
from index64.emulator import device
from index64.emulator.build.cache import Recipe, digest_of, library_path
from index64.emulator.build.driver import HEADERS, LINKED, USERS_FILE
from index64.emulator.build.toolchain import (
    NO_CLANG,
    cpu_features,
    cuda_architectures,
    cuda_compiler,
    editing_compiler,
    host_compiler,
)
from index64.emulator.library import INCLUDE
from index64.model.errors import ToolchainError

_HERE = Path(__file__).resolve().parent.parent
BINDING = _HERE / "binding" / "include"
LEAN_TORCH = BINDING / "lean"
# Headers that a project's own build would write.
_GENERATED = BINDING / "generated"
CUDA_STAND_INS = _HERE / "host" / "include"
TORCH_STAND_INS = _HERE / "host" / "torch_include"

_NEEDS_CPP20 = re.compile(
    r"<(?:bit|concepts|numbers|ranges|span)>|\bconsteval\b|\bconcept \w+ =|^\s*requires\b", re.M
)
_ASKS_AT_RUN_TIME = re.compile(r"(?:\.|->)\s*major\b|ComputeCapabilityMajor")
_ARCHITECTURE_TEST = re.compile(
    r"(?P<is_defined>(?:defined|ifn?def)[\s(]*)?\b__CUDA_ARCH__\b"
    r"(?:[\s)]*(?P<relation>[<>]=?|[=!]=)[\s(]*(?P<number>\d+))?"
)
_HALF_SWITCHES = ("HALF_OPERATORS", "HALF_CONVERSIONS", "BFLOAT16_CONVERSIONS", "HALF2_OPERATORS")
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
            yield from [-(-number // 10)] * (relation not in (">", "<="))
            yield from [number // 10 + 1] * (relation not in (">=", "<"))
        elif not test["is_defined"]:
            yield None


def _capability(texts: Collection[str]) -> int:
    """Code that cannot tell architectures apart shares one build between them."""
    thresholds = [each for text in texts for each in _thresholds(text)]
    return device.asked_capability(thresholds) if thresholds else device.GPU.capability


def cuda_recipe(texts: Collection[str], folders: Sequence[Path], is_linked: bool) -> Recipe:
    toolkit = Path(cuda_compiler().path).parent.parent
    flags = ["-O3", "-lineinfo", "-w", "--extended-lambda", *_standard(texts)]
    flags += [f"-Xcompiler={flag}" for flag in (*_SECTIONS, "-U_FORTIFY_SOURCE")]
    if not uses_torch(texts):
        flags += _ALLOW_HALF
    flags += [LINKED] * is_linked
    link = [*_LINK, *(f"-Wl,--wrap={name}" for name in (*_LAUNCHES, "cudaGetLastError"))]
    link += [f"-Wl,-rpath,{toolkit / name}" for name in ("lib64", "lib")]
    # A small toolkit lacks the libraries' headers, which the wheels beside torch carry.
    wheels = Path(torch.__file__).parent.parent / "nvidia"
    flags += [f"-Xcompiler=-idirafter{folder}" for folder in sorted(wheels.glob("*/include"))]
    if any("cublas" in text for text in texts) and any(toolkit.glob("lib*/libcublas.so")):
        link += ["-lcublas", "-lcublasLt"]
    includes = (BINDING, *folders, LEAN_TORCH, _GENERATED)
    return Recipe(host_compiler(), flags, link, includes, uses_torch(texts), cuda_architectures())


def host_recipe(
    files: Mapping[Path, str], folders: Sequence[Path], is_linked: bool, *, traced: bool
) -> Recipe:
    compiler, texts = editing_compiler() or host_compiler(), files.values()
    if traced and not compiler.zig:
        raise ToolchainError(NO_CLANG)
    flags = [
        *device.compiler_flags(_capability(texts)),
        *_standard(texts),
        *_SECTIONS,
        "-w",
        "-pthread",
        "-U_FORTIFY_SOURCE",
    ]
    flags += ["-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno"]
    # nvcc lets a braced initializer narrow.
    if compiler.is_clang:
        flags += ["-Wno-c++11-narrowing", "-ferror-limit=0"]
    else:
        # -fwhole-program compiles only what the entry points reach.
        flags += ["-Wno-narrowing", "-fno-gnu-unique", *["-fwhole-program"] * (not is_linked)]
    flags += [LINKED] * is_linked
    if compiler.zig:
        ours = list(map(digest_of, (BINDING, CUDA_STAND_INS, TORCH_STAND_INS, INCLUDE)))
        machine = compiler.version, "" if traced else cpu_features()
        flags.append(HEADERS + library_path("", ours, machine).parent.name)
    link = [*_LINK, "-pthread"]
    if traced:
        flags += (f"{USERS_FILE}{path}" for path in files)
    else:
        # Without -fwrapv the optimiser may widen an overflowing int, and so erase the fault.
        flags += ["-O3", "-fwrapv", "-march=native"]
    if uses_torch(texts):
        flags += [f"-D__CUDA_NO_{switch}__" for switch in _HALF_SWITCHES]  # as torch does for nvcc
    stand_ins = (TORCH_STAND_INS, CUDA_STAND_INS) if uses_torch(texts) else (CUDA_STAND_INS,)
    return Recipe(
        compiler,
        flags,
        link,
        (BINDING, *folders, LEAN_TORCH, *stand_ins, INCLUDE, _GENERATED),
        uses_torch(texts),
    )


def with_half_operators(recipe: Recipe) -> Recipe:
    """torch switches off the operators of `__half`. Many projects switch them on again."""
    return replace(recipe, flags=[*recipe.flags, *_ALLOW_HALF])
