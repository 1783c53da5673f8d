"""Makes this process one in which `cuda` is the host, and notes the calls that launch kernels."""

import sys
from contextlib import ExitStack
from pathlib import Path

from index64.backends.cuda.extensions.importing import import_folders, standing_in
from index64.backends.noting import Notebook
from index64.backends.python.abridged_torch import abridged_torch
from index64.backends.python.callers import Callers
from index64.backends.python.pretended_gpu import pretended_gpu, with_nvidia_smi
from index64.backends.python.requirement import host_problem
from index64.model.lenience import warnings_never_raise


class Recording:
    def __init__(self, folder: Path, home: Path) -> None:
        self.notebook, self._callers = Notebook(folder, home), Callers(home)
        self._stack = stack = ExitStack()
        stack.enter_context(warnings_never_raise())
        stack.enter_context(with_nvidia_smi())
        sys.path += map(str, import_folders(home))
        if not host_problem():
            from index64.backends.triton.recording import recording

            stack.enter_context(recording(self.notebook, self._callers))
        stack.enter_context(abridged_torch(self.notebook, stack.enter_context(pretended_gpu())))
        stack.enter_context(standing_in(home, self.notebook))
        stack.callback(self.pause)

    def resume(self) -> None:
        """Starts to watch one test. Between tests, Python runs at its full speed."""
        self.notebook.begin_test()
        self._callers.watch()

    def pause(self) -> None:
        sys.settrace(None)

    def close(self) -> None:
        self._stack.close()
