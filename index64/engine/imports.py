"""The files that a run's code has used, in this process or in its workers."""

import inspect
import os
import sys
from collections import defaultdict
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any

from index64.model import activity

if TYPE_CHECKING:
    from index64.model.origin import Origin

_LEFT_OUT = frozenset({"index64", "torch", *sys.stdlib_module_names})
# The script that started the run, and a module of Python's that its list leaves out.
_PYTHONS_OWN = ("__main__", "__mp_main__", "_sysconfigdata")
_NOT_DATA = ("/proc/", "/sys/", "/dev/")
# Each imported file's package, and "" for a data file. A case may import one only as it runs.
in_workers: dict[str, str] = {}
# The headers and the Triton sources from which each operator's kernels were compiled.
compiled_for: "dict[Origin, set[str]]" = defaultdict(set)


def _is_for_the_user(frame: FrameType | None) -> bool:
    """Tells whether the nearest caller that is no library is the user's code, and not index64."""
    while frame and "<frozen importlib" not in (file := frame.f_code.co_filename):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package == "index64" or not (package in sys.stdlib_module_names or "-packages/" in file):
            return package != "index64"
        frame = frame.f_back
    return False


class Imports:
    """Finds what this process has imported or read since it last asked."""

    def __init__(self) -> None:
        # Not names alone: one may be imported again, from another folder.
        self._seen: dict[str, ModuleType] = {}
        self._opened: set[str] = set()

    def watch_data_files(self) -> None:
        """Makes each file that the user's code opens from now on count too, whether or not it
        exists.
        """

        def hear(event: str, given: tuple[Any, ...]) -> None:
            if event == "open" and not isinstance(given[0], int):
                path, is_read = os.path.abspath(os.fsdecode(given[0])), not given[2] & os.O_WRONLY
                if (
                    is_read
                    and not path.startswith(_NOT_DATA)
                    and _is_for_the_user(sys._getframe(1))
                ):
                    self._opened.add(path)

        sys.addaudithook(hear)

    def new(self) -> dict[str, str]:
        """Returns each file's package, of those imported or opened since the last call."""
        found, self._opened = dict.fromkeys(self._opened, ""), set()
        if sys.modules == self._seen:
            return found
        modules = sys.modules.copy()
        for name, module in modules.items():
            package, is_new = name.partition(".")[0], module is not self._seen.get(name)
            if is_new and package not in _LEFT_OUT and not name.startswith(_PYTHONS_OWN):
                # Asked for an attribute, a lazy module would be imported.
                file = inspect.getattr_static(module, "__file__", None)
                if isinstance(file, str):
                    found[file] = package
        self._seen = modules
        return found


def take_compiled() -> set[str]:
    """Returns the sources of the kernels that this process has used since the last call."""
    files = set(activity.files_read)
    activity.files_read.clear()
    return files
