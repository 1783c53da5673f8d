"""A copy of a project in which edits are tried. Only the files that a check has used are real."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from index64.describe.entry import Entry
from index64.describe.request import Request
from index64.emulator.build.cache import library_path
from index64.emulator.build.store import cache_folder, use
from index64.reports.files import explained


@contextmanager
def scratch_folder(requests: Sequence[Request]) -> Iterator[Path]:
    """Gives an empty folder, at the same path each time that the user fixes these calls.

    Builds and results are cached by their files' paths, so `--apply` after a first look, or a
    run after an interrupted one, finds them. It cannot be in the cache, whose files count as fixed.
    """
    entry = library_path("index64-fix", cache_folder(), os.getuid(), os.getcwd(), requests).parent
    folder = Path(tempfile.gettempdir()).resolve() / entry.name
    use(entry)
    with ExitStack() as stack:
        with explained("write", entry):
            stack.enter_context(FileLock(entry / "flock"))
        shutil.rmtree(folder, ignore_errors=True)
        # It must be new, since another user could have made it.
        with explained("make", folder):
            folder.mkdir(mode=0o700)
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


class Workspace:
    """Holds each file at its own absolute path under `root`, so relative paths mean the same."""

    def __init__(self, root: Path, files: Mapping[Path, bytes], top: Path) -> None:
        """Copies the files, and links all else in their folders from `top` down."""
        self._root = root
        self.write(files)
        folders = {e for file in files for e in file.parents if e.is_relative_to(top)}
        for folder in folders | {file.parent for file in files}:
            with suppress(OSError):
                for each in folder.iterdir():
                    if each.name != "__pycache__" and not self.copy_of(each).exists():
                        self.copy_of(each).symlink_to(each)
        packages = (each.parent for each in files if each.name == "__init__.py")
        self._roots = {e.parent for e in packages if not (e.parent / "__init__.py").exists()}

    def copy_of(self, path: Path) -> Path:
        return self._root / path.relative_to(path.anchor)

    def original_of(self, path: Path) -> Path:
        return "/" / path.relative_to(self._root) if path.is_relative_to(self._root) else path

    def write(self, files: Mapping[Path, bytes]) -> None:
        for file, data in files.items():
            (copy := self.copy_of(file)).parent.mkdir(parents=True, exist_ok=True)
            if not (copy.exists() and copy.read_bytes() == data):
                copy.write_bytes(data)

    def _moved(self, folder: str, names: Iterable[str]) -> tuple[str, ...]:
        paths = (Path(folder, each).resolve() for each in names)
        return tuple(str(self.copy_of(e) if self.copy_of(e).exists() else e) for e in paths)

    def _import_folders(self, module: str | None) -> list[str]:
        """Returns where Python must look to find the copy of a package before an installed one."""
        top, folders = (module or "").partition(".")[0], set()
        for root in self._roots:
            # A namespace package has no __init__.py, so its own folder passes for a root.
            around = (each for each in (root, *root.parents) if (each / top).is_dir())
            is_within = top in root.parts
            folders.add(str(self.copy_of(next(around, root) if is_within else root)))
        return sorted(folders)

    def request(self, request: Request) -> Request:
        """Returns the same check, of the copy."""
        files, include = (self._moved(request.folder, e) for e in (request.files, request.include))
        is_python = request.module or any(each.endswith(".py") for each in files)
        include += tuple(self._import_folders(request.module)) if is_python else ()
        (folder := self.copy_of(Path(request.folder).resolve())).mkdir(parents=True, exist_ok=True)
        moved = replace(
            request,
            file=files[0] if files else "",
            other_files=files[1:],
            include=include,
            folder=str(folder),
        )
        if isinstance(moved, Entry):
            return replace(moved, project=os.path.join(folder, os.path.basename(moved.project)))
        return moved
