"""The build cache, and the one place that calls torch.utils.cpp_extension.load."""

import hashlib
import logging
import os
import re
import shlex
import shutil
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import psutil
import torch
from filelock import FileLock

from index64.emulator.build import driver, headers
from index64.emulator.build.store import cache_folder, limit, shrink_to, use
from index64.emulator.build.toolchain import (
    Compiler,
    cuda_compiler,
    cuda_home,
    keyed_folders,
    path_with_ninja,
)
from index64.model.errors import BuildError

_TORCH_LIBRARIES = ("c10", "c10_cuda", "torch", "torch_cpu", "torch_cuda", "torch_python")
# cpp_extension takes its settings from the environment, which threads share.
_ENVIRONMENT = threading.Lock()


class CompilerOutput(Exception):
    """A build failed. The text is all that the tools printed."""


@dataclass(frozen=True)
class Recipe:
    compiler: Compiler
    flags: Sequence[str]
    link_flags: Sequence[str]
    include_dirs: Sequence[Path]
    links_torch: bool = False
    cuda_architectures: str | None = None  # set for a build with nvcc
    # The module whose `main` ninja runs in place of the compiler.
    driver: str = driver.__name__
    # The folders whose headers change only with a version that the build's key holds.
    keyed_folders: Sequence[Path] = field(default_factory=keyed_folders)


def library_path(label: str, *ingredients: object) -> Path:
    """Returns where the library made from exactly these ingredients belongs."""
    searched = [os.environ.get(name) for name in headers.SEARCH_VARIABLES]
    key = hashlib.sha256(ascii((torch.__version__, searched, ingredients)).encode()).hexdigest()[
        :24
    ]
    return cache_folder() / f"{label}-{key}" / "library.so"


@cache
def digest_of(path: Path) -> str:
    """Returns the digest of a file of ours, or of a folder of them."""
    digest = hashlib.sha256()
    for file in sorted(filter(Path.is_file, (path, *path.rglob("*")))):
        if "__pycache__" not in file.parts:
            digest.update(file.name.encode() + file.read_bytes())
    return digest.hexdigest()


@cache
def _make_room(minute: int) -> None:
    """Shrinks the cache to its limit, at most once a minute, since that walks all of it."""
    shrink_to(limit())


def _headers_read(workshop: Path, folders: Sequence[Path], keyed: Sequence[Path]) -> list[str]:
    """Leaves out what the entry's key stands for already: our files, torch's and the compilers'."""
    listed = (
        name for each in workshop.glob(f"*{headers.LISTING}") for name in headers.listed_in(each)
    )
    return headers.worth_watching(
        (os.path.join(workshop, each) for each in listed),
        [cache_folder(), *keyed_folders(), *keyed],
        folders,
    )


def build_once(
    product: Path,
    make: Callable[[Path], Path],
    folders: Sequence[Path] = (),
    keyed: Sequence[Path] = (),
) -> Path:
    """Returns the build that belongs at `product`, which `make(folder)` makes if none is current.

    `folders` are those of the user's in which the compiler looks for headers. Those in the
    `keyed` ones need not be watched.
    """
    use(product.parent)
    workshop = product.parent / "build"
    try:
        if not (built := headers.current(product)):
            product.parent.mkdir(parents=True, exist_ok=True)
            # The system frees this lock when its holder dies. torch's own outlives a killed build.
            with FileLock(product.parent / "flock"):
                if not (built := headers.current(product)):
                    shutil.rmtree(workshop, ignore_errors=True)
                    workshop.mkdir(exist_ok=True)
                    (workshop / "lock").unlink(missing_ok=True)
                    started, made = time.time(), make(workshop)
                    built = headers.store(
                        made, product, _headers_read(workshop, folders, keyed), started
                    )
                    shutil.rmtree(workshop, ignore_errors=True)
            _make_room(int(time.monotonic()) // 60)
    except OSError as error:
        raise BuildError(
            f"cannot build in {cache_folder()}: {error.strerror or error}. "
            "Set INDEX64_CACHE to a folder that can be written"
        ) from None
    return built


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    logger = logging.getLogger("torch.utils.cpp_extension")
    with _ENVIRONMENT:
        before, was_disabled = {name: os.environ.get(name) for name in values}, logger.disabled
        os.environ.update(values)
        logger.disabled = True
        try:
            yield
        finally:
            logger.disabled = was_disabled
            for name, value in before.items():
                if value is None:
                    del os.environ[name]
                else:
                    os.environ[name] = value


def _for_ninja(flags: Sequence[str]) -> list[str]:
    return [shlex.quote(flag).replace("$", "$$") for flag in flags]


def _plain(include_dir: Path, folder: Path) -> str:
    """Returns the folder by a name that ninja and nvcc, which each pass it to a shell,
    leave alone.
    """
    if re.fullmatch(r"[\w/. +-]*", str(include_dir)):
        return str(include_dir)
    link = folder / uuid.uuid4().hex
    link.symlink_to(include_dir)
    return str(link)


def _driver(name: str, module: str, compiler: Compiler, folder: Path) -> str:
    """Returns the name of a program in the folder that runs this compiler through our driver."""
    home = str(Path(__file__).resolve().parents[3])
    start = (
        "import sys; sys.path.append(sys.argv[1]);"
        f"from {module} import main;"
        "sys.exit(main(*sys.argv[2:4], sys.argv[4:]))"
    )
    tools = str(cache_folder()), compiler.path
    command = [sys.executable, "-ISB", "-c", start, home, *tools]
    (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    (folder / name).chmod(0o755)
    return name


def _jobs() -> int:
    """Returns how many compilers may run at once.

    A file that includes torch takes a compiler about a gigabyte and a half.
    """
    return max(1, min(len(os.sched_getaffinity(0)), psutil.virtual_memory().available // 2**31))


def compile_library(recipe: Recipe, sources: Sequence[Path], folder: Path) -> Path:
    """Builds a library in `folder` and loads it, which shows that no symbol is missing."""
    settings = {
        "PATH": f"{path_with_ninja()}{os.pathsep}{folder}",
        "CXX": recipe.compiler.path,
        driver.KEYED_FOLDERS: os.pathsep.join(map(str, recipe.keyed_folders)),
        "MAX_JOBS": os.environ.get("MAX_JOBS") or str(_jobs()),
        "LC_ALL": "C",
        "TORCH_DONT_CHECK_COMPILER_ABI": "1",
    }
    with_cuda = recipe.cuda_architectures is not None
    if with_cuda:
        settings["PYTORCH_NVCC"] = _driver("index64-nvcc", recipe.driver, cuda_compiler(), folder)
    else:
        settings["CXX"] = _driver("index64-c++", recipe.driver, recipe.compiler, folder)
    if recipe.cuda_architectures is not None:
        settings["TORCH_CUDA_ARCH_LIST"] = recipe.cuda_architectures
    link_flags = list(recipe.link_flags)
    if not recipe.links_torch:
        # torch always links its own libraries, which takes longer than compiling a small file.
        (folder / "unlinked").mkdir(exist_ok=True)
        for stem in _TORCH_LIBRARIES:
            (folder / "unlinked" / f"lib{stem}.so").write_text("/* an empty linker script */\n")
        link_flags.append("-Lunlinked")
    # torch skips a name that it has seen, even if that build failed.
    name = f"index64_{uuid.uuid4().hex}"
    library = folder / f"{name}.so"
    with _environment(settings):
        from torch.utils import cpp_extension

        guessed_home = cpp_extension.CUDA_HOME
        if with_cuda:
            cpp_extension.CUDA_HOME = str(cuda_home())
        try:
            cpp_extension.load(
                name,
                [str(source) for source in sources],
                extra_cflags=[] if with_cuda else _for_ninja(recipe.flags),
                extra_cuda_cflags=_for_ninja(recipe.flags) if with_cuda else [],
                extra_ldflags=_for_ninja(link_flags),
                extra_include_paths=[_plain(path, folder) for path in recipe.include_dirs],
                build_directory=str(folder),
                with_cuda=with_cuda,
                is_python_module=False,
            )
        except (RuntimeError, OSError, ValueError) as error:
            cause = error.__cause__ if isinstance(error.__cause__, OSError) else error
            raise CompilerOutput(str(cause)) from None
        finally:
            cpp_extension.CUDA_HOME = guessed_home
    return library
