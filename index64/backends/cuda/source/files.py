"""Reads a CUDA file and finds the headers that belong to it."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch

from index64.emulator.build.headers import folders_from_environment
from index64.model.errors import BuildError, CallError

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?P<target>"[^"\n]+"|<[^>\n]+>)', re.MULTILINE)

_SYSTEM_FOLDERS = ("/usr/include", "/usr/local/include")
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


def _is_supplied(folder: Path) -> bool:
    """Whether it is a toolkit's or an installed torch's, which each back end supplies itself."""

    def is_toolkit(top: Path) -> bool:
        return all(os.path.isfile(top / each) for each in ("cuda_runtime.h", "driver_types.h"))

    if is_toolkit(folder) or (folder.name == "cccl" and is_toolkit(folder.parent)):
        return True
    is_wheel = "nvidia" in folder.parts and any(e.endswith("-packages") for e in folder.parts)
    # ATen/Functions.h is generated, so torch's sources, which may be what is checked, lack it.
    is_torch = any(os.path.isfile(top / "ATen/Functions.h") for top in (folder, *folder.parents))
    return is_wheel or is_torch or str(folder) in _SYSTEM_FOLDERS


def own_folders(include_dirs: Iterable[Path]) -> list[Path]:
    """Returns the folders that hold the user's own headers, from -I and then from CPATH."""
    folders = (Path(each).resolve() for each in (*include_dirs, *folders_from_environment()))
    return [each for each in dict.fromkeys(folders) if not _is_supplied(each)]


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
