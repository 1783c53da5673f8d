"""The code that a run's results are of, so that --resume keeps none past an edit."""

import hashlib
import inspect
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from importlib import metadata
from pathlib import Path

import pytest

_COMMAND = "the command"
_VERSIONS = {f"the version of {name}": name for name in ("torch", "triton")}
# The script that started the run, and a module of Python's that its list leaves out.
_PYTHONS_OWN = ("__main__", "__mp_main__", "_sysconfigdata")


def _digest(config: pytest.Config, name: str) -> str | None:
    try:
        if name in _VERSIONS:
            return metadata.version(_VERSIONS[name])
        if name == _COMMAND:
            content = str(config.option.index64_source).encode()
        else:
            content = Path(name).read_bytes()
    except (OSError, metadata.PackageNotFoundError):
        return None
    return hashlib.sha256(content).hexdigest()[:16]


def _imported_files(packages: Collection[str]) -> Iterator[str]:
    """Of what is installed, only these packages."""
    left_out = {"index64", "torch", *sys.stdlib_module_names}
    for name, module in [*sys.modules.items()]:
        package = name.partition(".")[0]
        if package not in left_out and not name.startswith(_PYTHONS_OWN):
            # Asked for an attribute, a lazy module would be imported.
            file = inspect.getattr_static(module, "__file__", None)
            if isinstance(file, str) and (package in packages or "-packages/" not in file):
                yield file


def code_of(
    config: pytest.Config, sources: Iterable[Path], modules: Iterable[str]
) -> dict[str, str]:
    """Digests, by path: of these files, those that pytest was given, and the project's modules."""
    given = (each.partition("::")[0] for each in config.args)
    imported = _imported_files({each.partition(".")[0] for each in modules})
    files = sorted({os.path.relpath(each) for each in (*map(str, sources), *given, *imported)})
    return {
        name: digest for name in (_COMMAND, *_VERSIONS, *files) if (digest := _digest(config, name))
    }


def first_change(config: pytest.Config, code: Mapping[str, str]) -> str | None:
    return next((name for name, digest in code.items() if _digest(config, name) != digest), None)
