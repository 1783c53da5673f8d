"""What is to be built, and the files that make it up."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from index64.backends.cuda.source.files import read_tree

Backend = Literal["cuda", "host", "traced"]
# Which of a file's binding code is live: its PYBIND11_MODULE, or its TORCH_LIBRARY blocks.
Binds = Literal["module", "operators"]
# A file that is compiled by itself, first, and the local headers that it reaches.
Unit = Mapping[Path, str]


@dataclass(frozen=True)
class BuildRequest:
    source: Path
    functions: tuple[str, ...]  # C++ names, such as "pad<float>" or "ns::f"
    backend: Backend
    include_dirs: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()
    other_sources: tuple[Path, ...] = ()
    # C++ that defines the one function, where the user's cannot be called as it is.
    wrapper: str = ""
    # Unless None, only these of a large file's kernels are built.
    kernels: frozenset[int] | None = None
    binds: Binds | None = None

    def units(self) -> list[Unit]:
        return [read_tree(file, self.include_dirs) for file in (self.source, *self.other_sources)]


def all_texts(units: list[Unit]) -> dict[Path, str]:
    return {path: text for unit in units for path, text in unit.items()}
