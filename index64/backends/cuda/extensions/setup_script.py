"""A program that runs ./setup.py as far as setup(), and writes its extensions to a JSON file."""

import json
import os
import runpy
import sys
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch.utils import cpp_extension


def _toolkit(folder: Path) -> str:
    """Scripts ask nvcc for its version, and for nothing else."""
    nvcc, version = folder / "bin" / "nvcc", torch.version.cuda or "12.8"
    nvcc.parent.mkdir(parents=True)
    nvcc.write_text(f"#!/bin/sh\necho 'Cuda compilation tools, release {version}, V{version}.0'\n")
    nvcc.chmod(0o755)
    os.environ["PATH"] = f"{nvcc.parent}{os.pathsep}{os.environ['PATH']}"
    return str(folder)


def _described(extension: Any) -> list[Any]:
    given = extension.extra_compile_args
    lists = given.values() if isinstance(given, dict) else [given]
    flags = [flag for each in lists for flag in each]
    flags += [f"-D{n}" if v is None else f"-D{n}={v}" for n, v in extension.define_macros]
    return [extension.name, extension.sources, extension.include_dirs, flags]


def main(told: Path) -> None:
    def setup(ext_modules: Any = None, **_: object) -> None:
        told.write_text(json.dumps(list(map(_described, ext_modules or ())), default=str))

    os.environ["CUDA_HOME"] = cpp_extension.CUDA_HOME = _toolkit(told.parent / "cuda")
    os.environ.setdefault("TORCH_CUDA_ARCH_LIST", "8.9")
    sys.argv[:] = ["setup.py", "build_ext"]
    answers = {"is_available": True, "device_count": 1, "current_device": 0}
    for name, answer in {**answers, "get_device_capability": (8, 9)}.items():
        patch.object(torch.cuda, name, return_value=answer).start()
    with patch("setuptools.setup", setup), patch("distutils.core.setup", setup):
        runpy.run_path(str(Path("setup.py").absolute()), run_name="__main__")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
