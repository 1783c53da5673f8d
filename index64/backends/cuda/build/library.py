"""Builds a CUDA file, unmodified, into a library whose functions Python can call."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from index64.backends.cuda.build import recipes
from index64.backends.cuda.build.elsewhere import traps_for_missing_functions
from index64.backends.cuda.build.errors import explain, explain_on_host
from index64.backends.cuda.build.host_copy import HostCopy, SetAside
from index64.backends.cuda.build.request import BuildRequest, Unit, all_texts
from index64.backends.cuda.build.shim import check_names, entry_points, is_built_on_demand, preamble
from index64.backends.cuda.source import outline
from index64.backends.cuda.source.files import own_folders
from index64.emulator.build import headers
from index64.emulator.build.cache import (
    CompilerOutput,
    Recipe,
    build_once,
    compile_library,
    digest_of,
    library_path,
)
from index64.emulator.build.compiler_output import (
    errors_in,
)
from index64.emulator.build.store import use
from index64.emulator.build.toolchain import cpu_features, cuda_compiler
from index64.emulator.library import INCLUDE, load_runtime
from index64.model.activity import doing, files_read
from index64.model.errors import BuildError
from index64.reports.text import counted, some_of

_MOST_ATTEMPTS = 8
_SYSTEM = ("/usr/include/", "/usr/local/cuda")
_HALF_TYPE = re.compile(r"half|bfloat16")
_FALSE_ASSERTION = re.compile(r"static.assert(ion)? failed")
# The Python that writes what is compiled.
_HOME = Path(__file__).parent.parent
_GENERATORS = sorted(
    file
    for folder in (
        _HOME / "build",
        _HOME / "source",
        INCLUDE.parent / "build",
        INCLUDE.parent / "instrument",
    )
    for file in folder.glob("*.py")
)


def build(request: BuildRequest) -> Path:
    """The library, built now unless it is cached. This needs no GPU."""
    units, recipe, library = _plan(request)
    use(library.parent)
    if not (built := headers.current(library)):
        if request.backend != "cuda":
            load_runtime()
        make = _build_for_cuda if request.backend == "cuda" else _build_for_host
        names = some_of([next(iter(unit)).name for unit in units], 3)
        kernels = f" with {counted(len(request.kernels), 'kernel')}" if request.kernels else ""
        folders = [*own_folders(request.include_dirs), *{path.parent for path in all_texts(units)}]
        with doing(f"building {names}{kernels}"):
            built = build_once(library, partial(make, request, units, recipe), folders)
    files_read.update(each for each in headers.headers_of(library) if not each.startswith(_SYSTEM))
    return built


def is_built(request: BuildRequest) -> bool:
    return headers.current(_plan(request)[2]) is not None


def _plan(request: BuildRequest) -> tuple[list[Unit], Recipe, Path]:
    check_names(request.functions, request.defines)
    units, folders = request.units(), own_folders(request.include_dirs)
    texts, is_linked = all_texts(units), len(units) > 1
    if request.backend == "cuda":
        recipe = recipes.cuda_recipe(texts.values(), folders, is_linked)
    else:
        recipe = recipes.host_recipe(texts, folders, is_linked, traced=request.backend == "traced")
    label = re.sub(r"[^A-Za-z0-9]", "_", Path(request.source).stem)[:40]
    shims = [preamble(request, units, unit) for unit in units]
    key = (units, shims, request.functions, request.wrapper, recipe, _our_part(request))
    return units, recipe, library_path(f"{label}-{request.backend}", *key)


def _our_part(request: BuildRequest) -> str:
    """Of all that a build depends on."""
    machine = cuda_compiler().version if request.backend == "cuda" else cpu_features()
    ours = (recipes.BINDING, recipes.CUDA_STAND_INS, recipes.TORCH_STAND_INS, INCLUDE, *_GENERATORS)
    return library_path("", machine, list(map(digest_of, ours))).parent.name


def _write_shims(
    request: BuildRequest,
    units: list[Unit],
    code: Mapping[Path, str],
    names: list[str],
    folder: Path,
) -> list[Path]:
    """One for each unit. It includes the file by that name, and changes when its `code` does."""
    shims = []
    for number, (unit, name) in enumerate(zip(units, names, strict=True)):
        digest = library_path("", _our_part(request), [code[path] for path in unit]).parent.name
        lines = [f"// {digest}", *preamble(request, units, unit), f'#include "{name}"']
        lines += [] if number else entry_points(request, unit)
        shims.append(folder / f"shim{number}.{'cu' if request.backend == 'cuda' else 'cpp'}")
        shims[-1].write_bytes("\n".join([*lines, ""]).encode(errors="surrogateescape"))
    return shims


def _build_for_cuda(request: BuildRequest, units: list[Unit], recipe: Recipe, folder: Path) -> Path:
    texts, names = all_texts(units), [str(next(iter(unit))) for unit in units]
    if odd := next((name for name in names if re.search(r'["\n]', name)), None):
        raise BuildError(f"nvcc cannot include {odd!r}: its path has a quote or a line break")
    try:
        return _compile([recipe], _write_shims(request, units, texts, names, folder), texts)
    except CompilerOutput as output:
        raise explain(request, texts, errors_in(str(output), texts), str(output)) from None


def _compile(tried: list[Recipe], sources: list[Path], texts: Mapping[Path, str]) -> Path:
    """An extension does not say whether it is built with `__half`'s operators, so try both.

    The recipe that did better is left last in the list.
    """
    folder, recipe = sources[0].parent, tried[-1]
    try:
        return compile_library(recipe, sources, folder)
    except CompilerOutput as first:
        errors = errors_in(str(first), texts)
        is_of_half = any(_HALF_TYPE.search(error.text) for error in errors)
        if tried[1:] or not (recipe.links_torch and is_of_half):
            raise
        tried.append(recipes.with_half_operators(recipe))
        try:
            return compile_library(tried[-1], sources, folder)
        except CompilerOutput as second:
            if len(errors_in(str(second), texts)) < len(errors):
                raise
            tried.reverse()
            raise first from None


def _build_for_host(request: BuildRequest, units: list[Unit], recipe: Recipe, folder: Path) -> Path:
    """Compiles the copy, setting aside what fails until only the wanted code is left."""
    texts, tried, traps = all_texts(units), [recipe], folder / "traps.cpp"
    on_demand = {path for unit in units if is_built_on_demand(request, unit) for path in unit}
    copy = HostCopy(texts, own_folders(request.include_dirs), on_demand, request.defines)
    defined = outline.functions(texts)
    wanted = [item for name in request.functions for item in outline.matching(defined, name)]
    for attempt in range(1, _MOST_ATTEMPTS + 1):
        names = [copy.names[next(iter(unit))] for unit in units]
        sources = _write_shims(request, units, copy.write(folder), names, folder)
        sources += [traps] * traps.exists()
        try:
            library = _compile(tried, sources, texts)
            break
        except CompilerOutput as failure:
            output, unloadable = str(failure), failure.unloadable
        if unloadable and traps not in sources and attempt < _MOST_ATTEMPTS:
            traps.write_text(traps_for_missing_functions(unloadable, texts))
            continue
        errors = errors_in(output, texts)
        changed = "fatal error" not in output and copy.give_up_on(errors)
        lost = [
            part.error
            for part in copy.set_aside.values()
            if part.declaration in wanted or _is_false_assertion(part)
        ]
        if lost or not changed or attempt == _MOST_ATTEMPTS:
            raise explain_on_host(request, copy, lost or errors, output)
    # What is still in the library can be reached. A plain mistake there is the user's to see.
    contents = library.read_bytes()
    broken = [
        part.error
        for part in copy.set_aside.values()
        if not part.gpu_feature and part.message.encode() in contents
    ]
    if broken:
        raise explain_on_host(request, copy, broken, "")
    return library


def _is_false_assertion(part: SetAside) -> bool:
    """Nothing refers to a static_assert outside a function, yet it speaks for the whole file."""
    is_assertion = part.declaration.first.text == "static_assert"
    return is_assertion and bool(_FALSE_ASSERTION.match(part.error.text))
