"""The code that a run's results are of, so that --resume keeps none past an edit."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path

import pytest

from index64.engine import imports

_COMMAND = "the command"
_VERSIONS = {f"the version of {name}": name for name in ("torch", "triton")}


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


class CodeRecord:
    """Gives the digests of a run's files by their paths, each once."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        # Of what is installed, only these are the project's.
        self._packages: set[str] = set()
        self._seen: set[str] = set()

    def at_collection(self, sources: Iterable[Path], modules: Iterable[str]) -> dict[str, str]:
        """Returns the digests of these files, of those that pytest was given, and of the project's
        modules.
        """
        self._packages |= {each.partition(".")[0] for each in modules}
        given = (each.partition("::")[0] for each in self._config.args)
        files = (*map(str, sources), *given, *self._own(imports.Imports().new()))
        return self._digests([_COMMAND, *_VERSIONS, *sorted(set(map(os.path.relpath, files)))])

    def since(self) -> dict[str, str]:
        """Returns the digests of the project's files that cases have newly imported, read or
        compiled.
        """
        compiled = {e: "" for files in list(imports.compiled_for.values()) for e in files.copy()}
        return self._digests(map(os.path.relpath, self._own(compiled | imports.in_workers)))

    def _own(self, imported: Mapping[str, str]) -> list[str]:
        new = imported.keys() - self._seen
        self._seen |= new
        return [e for e in new if imported[e] in self._packages or "-packages/" not in e]

    def _digests(self, names: Iterable[str]) -> dict[str, str]:
        return {name: digest for name in names if (digest := _digest(self._config, name))}


def first_change(config: pytest.Config, code: Mapping[str, str]) -> str | None:
    return next((name for name, digest in code.items() if _digest(config, name) != digest), None)
