"""Reads a CUDA file and finds the headers that belong to it."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch

from index64.backends.cuda.source.tokens import spell, tokenize
from index64.emulator.build.headers import folders_from_environment
from index64.model.errors import BuildError, CallError

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?P<target>"[^"\n]+"|<[^>\n]+>)', re.MULTILINE)

_SYSTEM_FOLDERS = ("/usr/include", "/usr/local/include")
_PYBIND = re.compile(r"\b(py::|pybind11|Py[A-Z_])")
_BEYOND_TENSORS = re.compile(
    r"\btorch::(autograd|cuda|fft|jit|nn|special|NoGradGuard|Custom|class_|wrap_|RegisterOp)"
)
CPP_TYPES = {
    torch.float64: "double",
    torch.float32: "float",
    torch.float16: "__half",
    torch.bfloat16: "__nv_bfloat16",
    torch.float8_e4m3fn: "__nv_fp8_e4m3",
    torch.float8_e5m2: "__nv_fp8_e5m2",
    torch.complex64: "float2",
    torch.bool: "bool",
    torch.int8: "int8_t",
    torch.int16: "int16_t",
    torch.int32: "int32_t",
    torch.int64: "int64_t",
    torch.uint8: "uint8_t",
    torch.uint16: "uint16_t",
    torch.uint32: "uint32_t",
    torch.uint64: "uint64_t",
}


def cpp_type(dtype: torch.dtype) -> str:
    if dtype not in CPP_TYPES:
        raise CallError(f"{dtype} has no CUDA type")
    return CPP_TYPES[dtype]


def read_source(path: Path) -> str:
    """Returns the file's text, with plain line ends and no byte-order mark."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise BuildError(f"cannot read {path}: {error.strerror}") from None
    if data.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in data:
        raise BuildError(f"{path} is not UTF-8 or ASCII text, which a compiler needs")
    return re.sub(r"\r\n?", "\n", data.decode("utf-8-sig", errors="surrogateescape"))


def _is_toolkits(folder: Path) -> bool:
    def is_top(top: Path) -> bool:
        return all(os.path.isfile(top / each) for each in ("cuda_runtime.h", "driver_types.h"))

    is_wheel = "nvidia" in folder.parts and folder.name == "include"
    return is_top(folder) or (folder.name == "cccl" and is_top(folder.parent)) or is_wheel


def _is_supplied(folder: Path) -> bool:
    """Tells whether it is a toolkit's or an installed torch's, whose headers are not the user's
    code.
    """
    # ATen/Functions.h is generated, so torch's sources, which may be what is checked, lack it.
    is_torch = any(os.path.isfile(top / "ATen/Functions.h") for top in (folder, *folder.parents))
    return _is_toolkits(folder) or is_torch or str(folder) in _SYSTEM_FOLDERS


def _searched(include_dirs: Iterable[Path]) -> Iterable[Path]:
    return dict.fromkeys(Path(e).resolve() for e in (*include_dirs, *folders_from_environment()))


def own_folders(include_dirs: Iterable[Path]) -> list[Path]:
    """Returns the folders that hold the user's own headers, from -I and then from CPATH."""
    return [each for each in _searched(include_dirs) if not _is_supplied(each)]


def toolkit_folders(include_dirs: Iterable[Path]) -> tuple[Path, ...]:
    """Returns those by which the user has chosen a CUDA toolkit."""
    return tuple(filter(_is_toolkits, _searched(include_dirs)))


def find_header(target: str, includer: Path, folders: Sequence[Path]) -> Path | None:
    """Returns the local file that `#include target` names, if there is one."""
    nearby = [includer.parent] if target.startswith('"') else []
    candidates = (folder / target[1:-1] for folder in (*nearby, *folders))
    return next((path.resolve() for path in candidates if os.path.isfile(path)), None)


def read_tree(source: Path, include_dirs: Iterable[Path] = ()) -> dict[Path, str]:
    """Returns the text of `source`, first, and of every local header that it reaches."""
    folders = own_folders(include_dirs)
    texts: dict[Path, str] = {}
    waiting = [Path(source).resolve()]
    while waiting:
        path = waiting.pop(0)
        if path not in texts:
            texts[path] = read_source(path)
            targets = INCLUDE.findall(texts[path])
            waiting += filter(None, (find_header(target, path, folders) for target in targets))
    return texts


def included_names(texts: Iterable[str]) -> set[str]:
    return {target[1:-1] for text in texts for target in INCLUDE.findall(text)}


def uses_torch(texts: Iterable[str]) -> bool:
    return any(name.startswith(("torch/", "ATen/", "c10/")) for name in included_names(texts))


def needs_whole_torch(texts: Iterable[str], *, has_pybind: bool) -> bool:
    """Tells whether the files use more of torch than its tensors, and pybind11 if that is there."""
    patterns = [_BEYOND_TENSORS] if has_pybind else [_BEYOND_TENSORS, _PYBIND]
    return any(each.search(spell(tokenize(text))) for text in texts for each in patterns)
