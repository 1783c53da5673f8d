"""Finds CUDA's headers: in the user's -I folders, the machine's toolkit, or NVIDIA's wheels."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

from index64.emulator.build.toolchain import cuda_home
from index64.model.errors import ToolchainError

# As in pyproject.toml. It has the headers that the bundled clang of the same version lacks.
_CLANG_TIDY = "22.1.8"
_NEEDED = ("cuda_runtime.h", "crt/host_defines.h")
_WHEELS = "pip install 'cuda-toolkit[cccl,crt,cudart,curand]', with nvcc for crt before CUDA 13"


@dataclass(frozen=True)
class Toolkit:
    folders: tuple[Path, ...]
    # The wheels' folders, for the libraries that a small toolkit lacks.
    fallbacks: tuple[Path, ...]
    version: tuple[int, int]
    cub: str | None

    @property
    def release(self) -> str:
        return "{}.{}".format(*self.version)


def _first(folders: Iterable[Path], header: str) -> Path | None:
    return next((each / header for each in folders if os.path.isfile(each / header)), None)


def _number(header: Path | None, macro: str) -> int | None:
    text = header.read_text("latin-1") if header else ""
    match = re.search(rf"^# *define\s+{macro}\s+(\d+)", text, re.MULTILINE)
    return int(match[1]) if match else None


def _cudart_version(folders: Iterable[Path]) -> int | None:
    return _number(_first(folders, "cuda_runtime_api.h"), "CUDART_VERSION")


def cub_version(folders: Iterable[Path]) -> str | None:
    """Returns the version of the first CUB in these folders, if it states one."""
    number = _number(_first(folders, "cub/version.cuh"), "CUB_VERSION")
    return f"{number // 100_000}.{number // 100 % 1000}.{number % 100}" if number else None


def _with_cccl(folders: Iterable[Path]) -> list[Path]:
    both = (each for folder in folders for each in (folder, folder / "cccl"))
    return list(dict.fromkeys(each.resolve() for each in both if each.is_dir()))


@cache
def _wheel_folders() -> list[Path]:
    """Returns the header folders of NVIDIA's wheels.

    CUDA 13's wheels share one folder. Earlier ones have one each.
    """
    tops = (Path(each, "nvidia") for each in sys.path if each)
    return _with_cccl(each for top in tops for each in sorted(top.glob("*/include")))


def _candidates(given: Sequence[Path]) -> Iterator[list[Path]]:
    yield _with_cccl(given)
    machine = _with_cccl([home / "include"]) if (home := cuda_home()) else []
    # A small toolkit borrows the libraries' headers from the wheels, which suit only their CUDA.
    is_whole = _first(machine, "cublas_v2.h") is not None
    if is_whole or _cudart_version(_wheel_folders()) in (None, _cudart_version(machine)):
        yield machine
    yield _wheel_folders()


@cache
def toolkit(given: tuple[Path, ...] = ()) -> Toolkit:
    """Returns the CUDA headers to build with.

    `given` are those of the user's -I folders that are a toolkit's.
    """
    for folders in _candidates(given):
        number = _cudart_version(folders)
        if number and all(_first(folders, each) for each in _NEEDED):
            fallbacks = tuple(each for each in _wheel_folders() if each not in folders)
            version = number // 1000, number % 1000 // 10
            return Toolkit(tuple(folders), fallbacks, version, cub_version([*folders, *fallbacks]))
    raise ToolchainError(f"CUDA's headers are missing: install its toolkit, or {_WHEELS}")


@cache
def clang_resources() -> Path:
    """Returns the folder of clang's own headers, with those that fit CUDA's to it."""
    for package in metadata.distributions(name="clang-tidy"):
        if package.version == _CLANG_TIDY:
            major = _CLANG_TIDY.partition(".")[0]
            return Path(str(package.locate_file(f"clang_tidy/data/lib/clang/{major}"))).resolve()
    raise ToolchainError(f"clang's CUDA headers are missing: pip install clang-tidy=={_CLANG_TIDY}")
