"""Reads a CUDA file and finds the headers that belong to it."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch

from index64.model.errors import BuildError, CallError

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?P<target>"[^"\n]+"|<[^>\n]+>)', re.MULTILINE)

CPP_TYPES = {
    torch.float64: "double",
    torch.float32: "float",
    torch.float16: "__half",
    torch.bfloat16: "__nv_bfloat16",
    torch.float8_e4m3fn: "__nv_fp8_e4m3",
    torch.float8_e5m2: "__nv_fp8_e5m2",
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
    """The file's text, with plain line ends and no byte-order mark."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise BuildError(f"cannot read {path}: {error.strerror}") from None
    if data.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in data:
        raise BuildError(f"{path} is not UTF-8 or ASCII text, which a compiler needs")
    return re.sub(r"\r\n?", "\n", data.decode("utf-8-sig", errors="surrogateescape"))


def own_folders(include_dirs: Iterable[Path]) -> list[Path]:
    """Leaves out the toolkit's and torch's folders, which each back end supplies itself."""
    marks = ("cuda_runtime.h", "ATen/ATen.h", "cub/cub.cuh")
    folders = (Path(folder).resolve() for folder in include_dirs)
    return [path for path in folders if not any(os.path.isfile(path / mark) for mark in marks)]


def find_header(target: str, includer: Path, folders: Sequence[Path]) -> Path | None:
    """The local file that `#include target` names, if there is one."""
    nearby = [includer.parent] if target.startswith('"') else []
    candidates = (folder / target[1:-1] for folder in (*nearby, *folders))
    return next((path.resolve() for path in candidates if os.path.isfile(path)), None)


def read_tree(source: Path, include_dirs: Iterable[Path] = ()) -> dict[Path, str]:
    """The text of `source`, first, and of every local header that it reaches."""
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
