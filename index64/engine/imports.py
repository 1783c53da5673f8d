"""The files of the modules that a run has imported, in this process or in its workers."""

import inspect
import sys
from types import ModuleType

from index64.model import activity

_LEFT_OUT = frozenset({"index64", "torch", *sys.stdlib_module_names})
# The script that started the run, and a module of Python's that its list leaves out.
_PYTHONS_OWN = ("__main__", "__mp_main__", "_sysconfigdata")
# Each file's package. A function may import a module only when a case calls it.
in_workers: dict[str, str] = {}


class Imports:
    """Of this process."""

    def __init__(self) -> None:
        # Not names alone: one may be imported again, from another folder.
        self._seen: dict[str, ModuleType] = {}

    def new(self) -> dict[str, str]:
        """Each file's package, of those imported or built with since the last call."""
        found = dict.fromkeys(activity.files_read, "")
        activity.files_read.clear()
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
