"""Builds a CUDA file, unmodified, into a library whose functions Python can call."""

import os
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

from index64.backends.cuda.build import recipes
from index64.backends.cuda.build.elsewhere import traps_for
from index64.backends.cuda.build.errors import explain
from index64.backends.cuda.build.request import BuildRequest, Unit, all_texts
from index64.backends.cuda.build.shim import check_names, entry_points, including
from index64.backends.cuda.build.toolkit import toolkit
from index64.backends.cuda.lowering.clang import Job
from index64.backends.cuda.lowering.driver import MISSING
from index64.backends.cuda.lowering.symbols import KERNEL_BITS
from index64.backends.cuda.source.dialect import with_plain_launches
from index64.backends.cuda.source.files import own_folders, toolkit_folders
from index64.emulator.build import headers
from index64.emulator.build.cache import (
    CompilerOutput,
    Recipe,
    build_once,
    compile_library,
    digest_of,
    library_path,
)
from index64.emulator.build.compiler_output import CALL_SITE, errors_in, printable
from index64.emulator.build.store import use
from index64.emulator.build.toolchain import cpu_features, cuda_compiler
from index64.emulator.library import load_runtime
from index64.model.activity import doing
from index64.reports.files import write_atomically
from index64.reports.text import counted, some_of

_INSTALLED = re.compile(r"^/usr/(include|lib|local/cuda)|-packages/")
_HALF_TYPE = re.compile(r"half|bfloat16")
# nvcc leaves these to the host's compiler.
_CPP_SUFFIXES = (".cpp", ".cc", ".cxx")
_How = TypeVar("_How", Recipe, Job)


@dataclass(frozen=True)
class _Plan:
    request: BuildRequest
    units: list[Unit]
    # For each unit, the source that includes its file.
    shims: list[str]
    recipe: Recipe
    # Of a build for the host.
    job: Job | None

    @property
    def texts(self) -> dict[Path, str]:
        return all_texts(self.units)

    @property
    def library(self) -> Path:
        request = self.request
        machine = cpu_features() if self.job else cuda_compiler().version
        ours = list(map(digest_of, (recipes.BINDING, Path(__file__).parent)))
        wanted = sorted(request.kernels or ()), request.kernels is None
        label = re.sub(r"[^A-Za-z0-9]", "_", Path(request.source).stem)[:40]
        key = self.shims, wanted, self.recipe, self.job, machine, ours
        return library_path(f"{label}-{request.backend}", *key)

    def make(self, folder: Path) -> Path:
        try:
            if self.job:
                return self._trying_half(self.job, lambda job: self._for_host(job, folder))
            return self._trying_half(self.recipe, lambda recipe: self._for_gpu(recipe, folder))
        except CompilerOutput as output:
            errors = errors_in(str(output), self.texts)
            raise explain(self.request, self.texts, errors, str(output)) from None

    def _trying_half(self, how: _How, make: Callable[[_How], Path]) -> Path:
        """Builds without the operators of `__half`, and then with them.

        An extension does not say which it needs.
        """
        try:
            return make(how)
        except CompilerOutput as first:
            errors = errors_in(str(first), self.texts)
            if not (self.recipe.links_torch and any(_HALF_TYPE.search(e.text) for e in errors)):
                raise
            try:
                return make(recipes.with_half_operators(how))
            except CompilerOutput as second:
                later = errors_in(str(second), self.texts)
                raise (first if set(errors) & set(later) else second) from None

    def _for_gpu(self, recipe: Recipe, folder: Path) -> Path:
        shims = [_written(folder / f"shim{n}.cu", text) for n, text in enumerate(self.shims)]
        return compile_library(recipe, shims, folder)

    def _halves(self, job: Job) -> Iterator[tuple[str, str, Job]]:
        """Yields the name, the text and the Job of each source of the user's."""
        request = self.request
        processor = None if request.backend == "traced" else cpu_features()
        for number, (unit, shim) in enumerate(zip(self.units, self.shims, strict=True)):
            path = next(iter(unit))
            file = zlib.crc32(os.fsencode(path)) % 2**16
            own = replace(job, is_linked=len(self.units) > 1, file=file, remapped=_remapped(unit))
            yield f"launchers{number}", shim, own
            if path.suffix not in _CPP_SUFFIXES or "__global__" in unit[path]:
                wanted = sorted(
                    each for each in request.kernels or () if each >> KERNEL_BITS == file
                )
                kept = None if request.kernels is None else wanted
                yield (
                    f"kernels{number}",
                    shim,
                    replace(own, on_device=True, processor=processor, wanted=kept),
                )

    def _for_host(self, job: Job, folder: Path) -> Path:
        # Our own sources are compiled alike for every project, and so only once.
        for_all = replace(job, own_folders=(), hides_prelude=False)
        ours = ["runtime_api", "torch_api"] if self.recipe.links_torch else ["runtime_api"]
        halves = [*self._halves(job), *((name, _including(name), for_all) for name in ours)]

        def link() -> Path:
            sources = [_written(folder / f"{name}.cpp", text) for name, text, _ in halves]
            for source, (_, _, each) in zip(sources, halves, strict=True):
                each.write(source)
            return compile_library(self.recipe, sources, folder)

        try:
            return link()
        except CompilerOutput as output:
            if not (missing := re.findall(rf"{MISSING}(\S+)", str(output))):
                raise
        halves.append(("traps", traps_for(missing, self.texts), for_all))
        return link()


def _remapped(unit: Unit) -> list[str]:
    """Writes a copy of each file that clang cannot read as it is."""
    pairs = []
    for path, text in unit.items():
        if (plain := with_plain_launches(text)) != text:
            use((copy := library_path("copy", plain).with_name("copy.cu")).parent)
            copy.parent.mkdir(exist_ok=True)
            write_atomically(copy, printable(plain))
            pairs.append(f"{path};{copy}")
    return pairs


def _including(name: str) -> str:
    return f'#line 1 "{CALL_SITE}"\n#include "{recipes.HOST / name}.cpp"\n'


def _written(source: Path, text: str) -> Path:
    source.write_bytes(text.encode(errors="surrogateescape"))
    return source


def _plan(request: BuildRequest) -> _Plan:
    check_names(request.functions, request.defines)
    units, folders = request.units(), own_folders(request.include_dirs)
    texts = all_texts(units).values()
    shims = [including(request, unit) for unit in units]
    shims[0] += "\n".join([*entry_points(request, units[0]), ""])
    if request.backend == "cuda":
        return _Plan(
            request, units, shims, recipes.cuda_recipe(texts, folders, len(units) > 1), None
        )
    kit = toolkit(toolkit_folders(request.include_dirs))
    job = recipes.host_job(texts, folders, kit)
    return _Plan(request, units, shims, recipes.host_recipe(texts, kit), job)


def build(request: BuildRequest) -> Path:
    """Returns the library, built now unless it is cached. This needs no GPU."""
    plan = _plan(request)
    use((library := plan.library).parent)
    if not (built := headers.current(library)):
        if request.backend != "cuda":
            load_runtime()
        names = some_of([next(iter(unit)).name for unit in plan.units], 3)
        kernels = f" with {counted(len(request.kernels), 'kernel')}" if request.kernels else ""
        folders = [*own_folders(request.include_dirs), *{path.parent for path in plan.texts}]
        with doing(f"building {names}{kernels}"):
            built = build_once(library, plan.make, folders, plan.recipe.keyed_folders)
    return built


@cache
def sources_of(request: BuildRequest) -> set[str]:
    """Returns the files that a finished build has read, but for the toolchain's and torch's."""
    own = tuple(f"{each}/" for each in (*request.include_dirs, request.source.parent))
    read = headers.headers_of(_plan(request).library)
    return {each for each in read if each.startswith(own) or not _INSTALLED.search(each)}


def is_built(request: BuildRequest) -> bool:
    return headers.current(_plan(request).library) is not None
