"""Makes this process one in which `cuda` is the host, and notes the calls that launch kernels."""

import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from index64.backends.cuda.extensions.importing import import_folders, standing_in
from index64.backends.cuda.source import inline, reach
from index64.backends.cuda.source.files import read_source
from index64.backends.noting import Notebook, project_files
from index64.backends.python.callers import Callers
from index64.backends.python.hasty_torch import hasty_torch
from index64.backends.python.pretended_gpu import pretended_gpu
from index64.backends.python.requirement import host_problem
from index64.backends.triton import outline
from index64.model.errors import BuildError
from index64.model.lenience import warnings_never_raise
from index64.model.noted import KernelName


class Recording:
    def __init__(self, folder: Path, home: Path) -> None:
        self.notebook, self._callers = Notebook(folder, home), Callers(home)
        self._stack = stack = ExitStack()
        stack.enter_context(warnings_never_raise())
        sys.path += map(str, import_folders(home))
        if not host_problem():
            from index64.backends.triton.recording import recording

            stack.enter_context(recording(self.notebook, self._callers))
        stack.enter_context(hasty_torch(self.notebook, stack.enter_context(pretended_gpu())))
        stack.enter_context(standing_in(home, self.notebook))
        stack.callback(self.pause)

    def resume(self) -> None:
        """For each test. In between, Python runs at its full speed."""
        self.notebook.is_stale = False
        self._callers.watch()

    def pause(self) -> None:
        sys.settrace(None)

    def close(self) -> None:
        self._stack.close()


def kernels_in_sources(home: Path) -> list[KernelName]:
    scripts = [each for each in project_files(home, ".py") if each.is_file()]
    found = list(outline.kernels_in(scripts))
    for file in project_files(home, ".cu", ".cuh", ".h", ".hpp", ".cpp"):
        with suppress(BuildError):
            text = read_source(file)
            found += reach.kernels_in({file: text}) if "__global__" in text else ()
    for file in (each for each in scripts if b"load_inline" in each.read_bytes()):
        with suppress(BuildError):
            for each in (each for strings in inline.inline_sources(file) for each in strings):
                text = "\n" * (each.lineno - 1) + str(each.value)
                found += reach.kernels_in({file: text})
    return found
