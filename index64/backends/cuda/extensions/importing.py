"""Within its context, loading or importing a project's CUDA extension gives a stand-in."""

import importlib
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import FileFinder, ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

import torch

from index64.backends.cuda.extensions import declared
from index64.backends.cuda.extensions.declared import Extension
from index64.backends.cuda.extensions.module import module_for
from index64.backends.cuda.source import inline
from index64.backends.noting import Notebook, project_files
from index64.emulator.build.store import cache_folder
from index64.model.errors import BuildError
from index64.reports.files import write_atomically

_SNAPSHOTS = "index64-inline"


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | Path) else list(given or ())


def _from_load(given: Mapping[str, Any], sources: list[Any]) -> Extension:
    flags = [*_listed(given.get("extra_cflags")), *_listed(given.get("extra_cuda_cflags"))]
    folders = _listed(given.get("extra_include_paths"))
    return declared.extension(given["name"], Path.cwd(), sources, folders, flags)


def _from_load_inline(
    given: Mapping[str, Any], caller: Path, notebook: Notebook | None
) -> Extension:
    texts = [*_listed(given.get("cpp_sources")), *_listed(given.get("cuda_sources"))]
    extension = replace(_from_load(given, []), functions=tuple(_listed(given.get("functions"))))
    for strings in inline.inline_sources(caller) if caller.is_file() else ():
        if sorted("".join(str(each.value) for each in strings)) == sorted("".join(texts)):
            copy = inline.mirror(caller, strings, cache_folder())
            return replace(extension, files=(copy,), host_file=caller)
    # The code is made as the program runs, so the project file can only name a copy of it.
    folder = notebook.home / _SNAPSHOTS if notebook else cache_folder() / _SNAPSHOTS
    folder.mkdir(parents=True, exist_ok=True)
    note = f"// A copy of what {caller.name} gave to load_inline. Each `index64 scan` renews it."
    file = folder / f"{Path(extension.name).name}.cu"
    write_atomically(file, "\n".join([note, inline.PRELUDE, *texts]))
    return replace(extension, files=(file,))


def _loading(real: Callable[..., Any], notebook: Notebook | None) -> Callable[..., Any]:
    def load(*args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(real).bind(*args, **kwargs).arguments
        sources, frame = _listed(given.get("sources")), sys._getframe(1)
        is_ours = frame.f_globals.get("__name__", "").startswith("index64.")
        if given.get("cuda_sources"):
            caller = Path(frame.f_code.co_filename).resolve()
            return module_for(_from_load_inline(given, caller, notebook), notebook)
        if not is_ours and any(str(each).endswith(".cu") for each in sources):
            return module_for(_from_load(given, sources), notebook)
        return real(*args, **kwargs)

    return load


@cache
def _declarations(home: Path) -> tuple[dict[Path, set[str]], dict[str, tuple[Path, Extension]]]:
    """Returns the words in each setup.py that has a CUDA extension, and kernel-builder's
    packages.
    """
    scripts, packages = {}, {}
    for file in project_files(home, "setup.py", "build.toml"):
        if file.name == "setup.py" and "CUDAExtension" in (
            text := file.read_text(errors="replace")
        ):
            quoted = re.findall(r"""["'].*?["']""", text)
            scripts[file] = set(re.findall(r"\w+", " ".join(quoted)))
        is_manifest = file.name == "build.toml" and (file.parent / "torch-ext").is_dir()
        if is_manifest and (extension := declared.in_build_toml(file)):
            packages[extension.name] = file.parent / "torch-ext", extension
    return scripts, packages


def import_folders(home: Path) -> list[Path]:
    """Returns where the project's packages are, if it has not been installed."""
    scripts, packages = _declarations(home)
    tops = [home, *(each.parent for each in scripts)]
    folders = [*tops, *(each / "src" for each in tops), *(each for each, _ in packages.values())]
    return [each for each in dict.fromkeys(folders) if each.is_dir()]


def _in_setup_scripts(word: str, home: Path, notebook: Notebook | None) -> Iterator[Extension]:
    """Yields the extensions of each setup.py in which this word is quoted."""
    for script in (each for each, words in _declarations(home)[0].items() if word in words):
        try:
            yield from declared.in_setup_py(script, home)
        except BuildError as error:
            why = f"index64 cannot tell how {word} is built: {error}"
            if notebook:
                notebook.remark(why)  # since many projects catch this, and go on with no extension
            raise ImportError(why) from None


def _built_at(library: Path, home: Path, notebook: Notebook | None) -> Extension | None:
    """Returns the extension whose build would put its library at this path."""
    stem = library.name.partition(".")[0]
    dotted = ".".join(["", *library.parent.parts, stem])
    found = (e for e in _in_setup_scripts(stem, home, notebook) if dotted.endswith(f".{e.name}"))
    return next((e for e in found if any(file.suffix == ".cu" for file in e.files)), None)


def _by_path(home: Path, notebook: Notebook | None) -> Iterator[AbstractContextManager[object]]:
    """Yields the patches by which a library that was never built is found, and then loaded."""
    find_spec = FileFinder.find_spec
    load_library: Any = torch.ops.load_library

    def find(finder: FileFinder, name: str, target: Any = None) -> ModuleSpec | None:
        found, path = find_spec(finder, name, target), Path(finder.path, f"{name}.so")
        # An import gives a dotted name or goes through `_Finder`. This is the project's own search.
        is_own_search = "importlib" not in sys._getframe(1).f_code.co_filename
        if not found and is_own_search and _built_at(path, home, notebook):
            return ModuleSpec(name, None, origin=str(path))
        return found

    def load(path: str | Path) -> None:
        if extension := _built_at(Path(path), home, notebook):
            module_for(extension, notebook)
        else:
            load_library(path)

    yield patch.object(FileFinder, "find_spec", find)
    yield patch.object(torch.ops, "load_library", load)


class _Finder(MetaPathFinder, Loader):
    def __init__(self, home: Path, notebook: Notebook | None) -> None:
        self._home, self._notebook = home, notebook

    def _module(self, name: str, is_missing: bool) -> ModuleType | None:
        packages, (package, _, last) = _declarations(self._home)[1], name.rpartition(".")
        if last == "_ops" and package in packages:
            namespace, module = f"_{package}_index64", ModuleType(name)
            module_for(replace(packages[package][1], name=namespace), self._notebook)
            vars(module)["ops"] = getattr(torch.ops, namespace)
            vars(module)["add_op_namespace_prefix"] = lambda operator: f"{namespace}::{operator}"
            return module
        found = _in_setup_scripts(last, self._home, self._notebook) if is_missing else ()
        extension = next((each for each in found if each.name == name), None)
        return module_for(extension, self._notebook) if extension else None

    def find_spec(self, fullname: str, path: Any, target: object = None) -> ModuleSpec | None:
        last = fullname.rpartition(".")[2]
        if not (last == "_ops" or any(last in e for e in _declarations(self._home)[0].values())):
            return None
        others = (each for each in sys.meta_path if not isinstance(each, _Finder))
        usual = next(filter(None, (each.find_spec(fullname, path) for each in others)), None)
        # A build that is there already would need a GPU too.
        is_missing = not (usual and usual.origin) or str(usual.origin).endswith(".so")
        module = self._module(fullname, is_missing)
        if not module:
            return None
        origin = str(Path(self._home, *fullname.split(".")).with_suffix(".so"))
        return ModuleSpec(fullname, self, origin=origin, loader_state=module)

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return spec.loader_state  # type: ignore[no-any-return]

    def exec_module(self, module: ModuleType) -> None:
        """Does nothing, since the module is complete already."""


def _hub_stand_in(home: Path) -> ModuleType:
    """Returns a stand-in for the `kernels` package, through which kernel-builder's tests get their
    own project.
    """

    def get_kernel(repository: Any, *_: object, **__: object) -> ModuleType:
        name, packages = Path(repository).name.replace("-", "_"), list(_declarations(home)[1])
        return importlib.import_module(name if name in packages or packages[1:] else packages[0])

    hub = ModuleType("kernels")
    hub.__spec__ = ModuleSpec("kernels", None)
    vars(hub).update(get_kernel=get_kernel, get_local_kernel=get_kernel)
    return hub


@contextmanager
def standing_in(home: Path, notebook: Notebook | None) -> Iterator[None]:
    # Imported where no GPU is pretended, it warns that there is none.
    from torch.utils import cpp_extension

    with ExitStack() as stack:
        for name in ("load", "load_inline"):
            stand_in = _loading(getattr(cpp_extension, name), notebook)
            stack.enter_context(patch.object(cpp_extension, name, stand_in))
        for each in _by_path(home, notebook) if _declarations(home)[0] else ():
            stack.enter_context(each)
        if _declarations(home)[1] and notebook and not (home / "kernels").exists():
            sys.modules.setdefault("kernels", _hub_stand_in(home))
        sys.meta_path.insert(0, finder := _Finder(home, notebook))
        stack.callback(sys.meta_path.remove, finder)
        yield
