"""The copy of a file that the host compiles, less the parts that it cannot compile."""

import re
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from index64.backends.cuda.build import macros
from index64.backends.cuda.build.recipes import CUDA_STAND_INS, TORCH_STAND_INS
from index64.backends.cuda.source.files import INCLUDE, find_header, uses_torch
from index64.backends.cuda.source.outline import Declaration, declarations
from index64.backends.cuda.source.rewrite import bodies_on_demand, host_edits
from index64.backends.cuda.source.rewrite_torch import extension_edits
from index64.backends.cuda.source.tokens import Edit, apply_edits, quote
from index64.emulator.build.compiler_output import Diagnostic

_GPU_HEADER = re.compile(
    r"(cu(blas|dnn|fft|rand|solver|sparse|tensor|pti|file|tlass|te/|b/|da)|mma\.h|nccl|nvml|nvtx"
    r"|nvToolsExt|nvrtc|npp|thrust/|cooperative_groups/|(ATen|c10)/(native/)?(cuda|cudnn)/|THC/)"
)
# torch's own device helpers, which compile against the stand-ins.
_PORTABLE_HEADER = re.compile(
    r"ATen/cuda/(detail/|Atomic|ApplyGridUtils|CUDAUtils|DeviceUtils|NumericLimits)"
    r"|ATen/cuda/Philox|c10/cuda/CUDAMathCompat"
    r"|ATen/native/cuda/(KernelUtils|block_reduce|DeviceSqrt|thread_constants)"
)
_GPU_NAME = re.compile(
    r"\b(cu(blas|dnn|fft|rand|solver|sparse|tensor|tlass|te\b|b\b|da)|CU[A-Z_a-z]|nvcuda|wmma"
    r"|nccl|nvml|nvtx|thrust|__nv_|__pipeline|__cvta|tex[123]D|surf[123]D|getCurrentCUDA|gpu_\w*kernel)\w*"
)


@dataclass(frozen=True)
class SetAside:
    """A declaration that did not compile: its body alone, or the whole of it."""

    declaration: Declaration
    error: Diagnostic
    whole: bool
    gpu_feature: str | None

    @property
    def message(self) -> str:
        cause = self.gpu_feature or "code that does not compile on the host"
        return f"{cause} (line {self.error.line})"


class HostCopy:
    def __init__(
        self,
        texts: Mapping[Path, str],
        folders: Sequence[Path],
        on_demand: Collection[Path],
        defines: Sequence[str],
    ) -> None:
        self.texts = texts
        self.set_aside: dict[tuple[Path, int], SetAside] = {}
        self.names = {path: f"copy{number}.h" for number, path in enumerate(texts)}
        self._hidden = macros.clashing(texts.values(), defines)
        self._shields: dict[str, str] = {}
        self._edits = {path: host_edits(text) for path, text in texts.items()}
        for path, text in texts.items():
            self._edits[path] += extension_edits(text) if uses_torch(texts.values()) else []
            self._edits[path] += bodies_on_demand(path, text) if path in on_demand else []
            for match in INCLUDE.finditer(text):
                name = match["target"][1:-1]
                if header := find_header(match["target"], path, folders):
                    target = f'"{self.names[header]}"'
                elif _has_stand_in(name):
                    target = self._shielded(match["target"])
                elif _only_on_gpu(name, match["target"]):
                    target = self._shielded(_stand_in_for(name))
                else:
                    continue
                self._edits[path].append(Edit(*match.span("target"), target))

    def _shielded(self, target: str) -> str:
        """What to include, to have that header of ours read with no short macro in force."""
        if not self._hidden:
            return target
        text = "\n".join([*macros.without(self._hidden, [f"#include {target}"]), ""])
        # By its text, since an object is cached by that of the files that name this one.
        name = f"shield{zlib.crc32(text.encode())}.h"
        self._shields[name] = text
        return f'"{name}"'

    def write(self, folder: Path) -> dict[Path, str]:
        """Writes every file's copy, and gives their texts."""
        for name, text in self._shields.items():
            (folder / name).write_bytes(text.encode())
        copies = {}
        for path, text in self.texts.items():
            removals = [_removal(part) for at, part in self.set_aside.items() if at[0] == path]
            code = apply_edits(text, removals + self._edits[path])
            copies[path] = copy = f"#line 1 {quote(str(path))}\n{code}\n"
            (folder / self.names[path]).write_bytes(copy.encode(errors="surrogateescape"))
        return copies

    def give_up_on(self, errors: Sequence[Diagnostic]) -> bool:
        """Sets aside the declarations with these errors. False if that changes nothing."""
        before = dict(self.set_aside)
        outlines = {path: declarations(self.texts[path]) for path in self.texts}
        # One unknown type sets off several errors, and the one that names it tells most.
        for error in sorted(errors, key=lambda error: self.gpu_feature(error) is None):
            item = _enclosing(outlines.get(error.file, []), error.line)
            if item is None:
                continue
            key = error.file, item.first.start
            earlier = before.get(key)
            if earlier and not earlier.whole:
                self.set_aside[key] = SetAside(item, earlier.error, True, earlier.gpu_feature)
            elif key not in self.set_aside:
                whole = not item.body or error.line < item.body[0].line
                self.set_aside[key] = SetAside(item, error, whole, self.gpu_feature(error))
        return self.set_aside != before

    def gpu_feature(self, error: Diagnostic) -> str | None:
        """What only a GPU has, if that is why this line does not compile."""
        named = " ".join(re.findall(r"'([^']*)'", error.text.partition("; did you mean")[0]))
        if match := _GPU_NAME.search(named):
            return match[0]
        words = set(re.findall(r"\w+", named))
        for part in self.set_aside.values():
            declared = {token.text for token in part.declaration.head[-1:]}
            if part.gpu_feature and words & {part.declaration.name, *declared}:
                return part.gpu_feature
        return None


def _stand_in_for(name: str) -> str:
    libraries = {"cub": "<cub/cub.cuh>", "thrust": "<thrust/execution_policy.h>"}
    return libraries.get(name.partition("/")[0], "<cuda_runtime.h>")


def _has_stand_in(name: str) -> bool:
    return any((folder / name).exists() for folder in (CUDA_STAND_INS, TORCH_STAND_INS))


def _only_on_gpu(name: str, target: str) -> bool:
    # "cuda_utils.h" is the user's own, and wants -I.
    is_own = target.startswith('"') and re.match(r"cuda(?!/)|cu\w+_(common|utils)", name)
    return bool(_GPU_HEADER.match(name)) and not is_own and not _PORTABLE_HEADER.match(name)


def _enclosing(items: Sequence[Declaration], line: int) -> Declaration | None:
    for item in items:
        if item.first.line <= line <= item.last.line:
            member = _enclosing(item.members, line)
            return member if member and member.name else item
    return None


def _removal(part: SetAside) -> Edit:
    item = part.declaration
    if part.whole:
        return Edit(item.first.start, item.last.end, "")
    if item.name is None:
        # The type stays declared, so that no other specialization takes its place.
        return Edit(item.body[0].start, item.last.end, ";")
    # An array has a section of its own, which the linker drops if nothing reaches the function.
    stub = (
        f"{{ static const char index64_why[] = {quote(part.message)}; "
        f"::index64::host::needs_gpu(index64_why, __FILE__, {part.error.line}); }}"
    )
    return Edit(item.body[0].start, item.body[-1].end, stub)
