"""Builds a CUDA file, unmodified, into a library whose functions Python can call."""

import ctypes
import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Literal

from index64.backends.cuda.build import recipes
from index64.backends.cuda.build.cache import (
    CompilerOutput,
    Recipe,
    build_once,
    compile_library,
    library_path,
)
from index64.backends.cuda.build.compiler_output import (
    CALL_SITE,
    Diagnostic,
    errors_in,
    last_words,
    show,
)
from index64.backends.cuda.build.elsewhere import traps_for_missing_functions
from index64.backends.cuda.build.host_copy import HostCopy, SetAside
from index64.backends.cuda.build.shim import check_names, no_such_function, shim_source
from index64.backends.cuda.build.toolchain import cpu_features, cuda_compiler, demangle
from index64.backends.cuda.source import outline
from index64.backends.cuda.source.files import own_folders, read_tree
from index64.model.errors import BuildError, CallError, Index64Error, Unsupported

Backend = Literal["cuda", "host", "traced"]
_MOST_ATTEMPTS = 8
_HALF_TYPE = re.compile(r"half|bfloat16")
_FALSE_ASSERTION = re.compile(r"static.assert(ion)? failed")
# The Python that writes what is compiled.
_HOME = Path(__file__).parent.parent
_GENERATORS = [file for name in ("build", "ir", "source") for file in _HOME.glob(f"{name}/*.py")]


@dataclass(frozen=True)
class BuildRequest:
    source: Path
    functions: tuple[str, ...]  # C++ names, such as "pad<float>" or "ns::f"
    backend: Backend
    include_dirs: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()


def build(request: BuildRequest) -> Path:
    """The library, built now unless it is cached. This needs no GPU."""
    texts, recipe, library = _plan(request)
    if request.backend == "cuda":
        return build_once(library, partial(_build_for_cuda, request, texts, recipe))
    if not library.exists():
        load_runtime()
    return build_once(library, partial(_build_for_host, request, texts, recipe))


def is_built(request: BuildRequest) -> bool:
    return _plan(request)[2].exists()


@cache
def load_runtime() -> ctypes.CDLL:
    """The host runtime. Host libraries leave its symbols undefined, so it is loaded globally."""
    recipe = recipes.runtime_recipe()
    interface = recipes.CUDA_STAND_INS / "index64_runtime.h"
    library = library_path("runtime", recipe, _digest(recipes.RUNTIME), _digest(interface))
    sources = sorted(recipes.RUNTIME.glob("*.cpp"))
    try:
        build_once(library, partial(compile_library, recipe, sources))
    except CompilerOutput as output:
        raise BuildError(
            f"{recipe.compiler.path} cannot build the host runtime:\n{last_words(str(output))}"
        ) from None
    return ctypes.CDLL(str(library), mode=ctypes.RTLD_GLOBAL)


@cache
def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    for file in sorted(filter(Path.is_file, (path, *path.rglob("*")))):
        digest.update(file.name.encode() + file.read_bytes())
    return digest.hexdigest()


def _plan(request: BuildRequest) -> tuple[dict[Path, str], Recipe, Path]:
    check_names(request.functions, request.defines)
    texts = read_tree(request.source, request.include_dirs)
    folders = own_folders(request.include_dirs)
    if request.backend == "cuda":
        recipe, machine = recipes.cuda_recipe(texts.values(), folders), cuda_compiler().version
    else:
        recipe = recipes.host_recipe(texts, folders, traced=request.backend == "traced")
        machine = cpu_features()
    ours = [folder for folder in recipe.include_dirs if folder not in folders]
    ours += sorted(_GENERATORS)
    label = re.sub(r"[^A-Za-z0-9]", "_", Path(request.source).stem)[:40]
    key = (texts, request.functions, request.defines, recipe, machine, list(map(_digest, ours)))
    return texts, recipe, library_path(f"{label}-{request.backend}", *key)


def _build_for_cuda(
    request: BuildRequest, texts: Mapping[Path, str], recipe: Recipe, folder: Path
) -> Path:
    source = str(next(iter(texts)))
    if re.search(r'["\n]', source):
        raise BuildError(f"nvcc cannot include {source!r}: its path has a quote or a line break")
    shim = folder / "shim.cu"
    shim.write_bytes(shim_source(source, texts, request.functions, request.defines, "cuda"))
    try:
        return _compile(recipe, [shim], texts)
    except CompilerOutput as output:
        raise _explain(request, texts, errors_in(str(output), texts), str(output)) from None


def _compile(recipe: Recipe, sources: list[Path], texts: Mapping[Path, str]) -> Path:
    """An extension does not say whether it is built with `__half`'s operators, so try both."""
    folder = sources[0].parent
    try:
        return compile_library(recipe, sources, folder)
    except CompilerOutput as first:
        errors = errors_in(str(first), texts)
        if not (recipe.links_torch and any(_HALF_TYPE.search(error.text) for error in errors)):
            raise
        try:
            return compile_library(recipes.with_half_operators(recipe), sources, folder)
        except CompilerOutput as second:
            raise (second if len(errors_in(str(second), texts)) < len(errors) else first) from None


def _build_for_host(
    request: BuildRequest, texts: Mapping[Path, str], recipe: Recipe, folder: Path
) -> Path:
    """Compiles the copy, setting aside what fails until only the wanted code is left."""
    copy = HostCopy(texts, own_folders(request.include_dirs))
    shim, traps = folder / "shim.cpp", folder / "traps.cpp"
    sources = [shim]
    wanted = [
        item
        for name in request.functions
        for item in outline.matching(outline.functions(texts), name)
    ]
    for attempt in range(1, _MOST_ATTEMPTS + 1):
        main = copy.write(folder)
        shim.write_bytes(shim_source(main, texts, request.functions, request.defines, "host"))
        try:
            library = _compile(recipe, sources, texts)
            break
        except CompilerOutput as failure:
            output, unloadable = str(failure), failure.unloadable
        if unloadable and traps not in sources and attempt < _MOST_ATTEMPTS:
            traps.write_text(traps_for_missing_functions(unloadable, texts))
            sources.append(traps)
            continue
        errors = errors_in(output, texts)
        changed = "fatal error" not in output and copy.give_up_on(errors)
        lost = [
            part.error
            for part in copy.set_aside.values()
            if part.declaration in wanted or _is_false_assertion(part)
        ]
        if lost or not changed or attempt == _MOST_ATTEMPTS:
            raise _explain_on_host(request, copy, lost or errors, output)
    # What is still in the library can be reached. A plain mistake there is the user's to see.
    contents = library.read_bytes()
    broken = [
        part.error
        for part in copy.set_aside.values()
        if not part.gpu_feature and part.message.encode() in contents
    ]
    if broken:
        raise _explain_on_host(request, copy, broken, "")
    return library


def _is_false_assertion(part: SetAside) -> bool:
    """Nothing refers to a static_assert outside a function, yet it speaks for the whole file."""
    is_assertion = part.declaration.first.text == "static_assert"
    return is_assertion and bool(_FALSE_ASSERTION.match(part.error.text))


def _explain_on_host(
    request: BuildRequest, copy: HostCopy, errors: list[Diagnostic], output: str
) -> Index64Error:
    for error in errors:
        if feature := copy.gpu_feature(error):
            message = f"needs a GPU: the host cannot run {feature}\n{show([error], copy.texts)}"
            return Unsupported(message, error.location)
    # An error may only follow from a declaration that was set aside, so show that one first.
    words = {word for error in errors for word in re.findall(r"'(\w+)'", error.text)}
    causes = [
        part.error
        for part in copy.set_aside.values()
        if words & {part.declaration.name, *(token.text for token in part.declaration.head[-1:])}
    ]
    return _explain(request, copy.texts, list(dict.fromkeys(causes + errors)), output)


def _explain(
    request: BuildRequest, texts: Mapping[Path, str], errors: list[Diagnostic], output: str
) -> Index64Error:
    name = Path(request.source).name
    in_source = [error for error in errors if error.file != Path(CALL_SITE)]
    if errors and not in_source:
        function = request.functions[min(errors[0].line, len(request.functions)) - 1]
        return CallError(no_such_function(function, texts, errors[0].text))
    if symbol := re.search(r"undefined symbol: (\S+)", output):
        return BuildError(
            f"{name} uses {demangle(symbol[1])}, which it does not define: "
            "check a file that #includes this one and the one that does"
        )
    if not errors:
        return BuildError(f"{name} does not build:\n{last_words(output)}")
    lacks_header = re.search("No such file|file not found", in_source[0].text)
    advice = "\nName the header's folder with -I (include_dirs in Python)." if lacks_header else ""
    return BuildError(f"{name} does not compile:\n{show(in_source, texts)}{advice}")
