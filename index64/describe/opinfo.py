"""The audit's operators from torch's OpInfo list. What they grew into is kept with the builds."""

import hashlib
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from index64.emulator.build.store import cache_folder, use
from index64.model.errors import Index64Error
from index64.model.operators import Operator
from index64.reports.files import explained
from index64.suites.audit import grown
from index64.suites.audit.grown.operator import operator_of

PREFIX = "torch."


def _folder() -> Path:
    home = Path(grown.__file__).parent
    ours = [(home / f"{e}.py").read_bytes() for e in ("form", "guesses", "trial", "survey")]
    digest = hashlib.sha256(ascii((torch.__version__, ours)).encode()).hexdigest()[:24]
    use(folder := cache_folder() / f"opinfo-{digest}")
    return folder


def _survey(folder: Path, names: Sequence[str], tell: Callable[[str], None]) -> None:
    start = "import runpy, sys; sys.path.append(sys.argv.pop(1));"
    start += f"runpy.run_module('{grown.__name__}.survey', run_name='__main__')"
    command = [sys.executable, "-c", start, str(Path(__file__).parents[2]), str(folder), *names]
    tell("reading torch's OpInfo list, once")
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process:
            for line in process.stdout or ():
                tell(f"growing {line.strip()}, once")
        if process.returncode:
            log.seek(0)
            last = log.read().strip().rpartition("\n")[2]
            raise Index64Error(f"cannot read this torch's OpInfo list: {last}")


@dataclass(frozen=True)
class OpInfoSource:
    # All, if there are none.
    names: tuple[str, ...] = ()
    rehearsed, module, home = False, None, None
    # torch may fall back on a far slower way at a large size, so a timeout proves nothing.
    may_be_slow = True

    def survey(self, tell: Callable[[str], None] = lambda text: None) -> dict[str, Any]:
        """Returns each operator's forms, or why it has none. Unknown names are left out."""
        folder = _folder()

        def files() -> dict[str, Path]:
            known = (folder / "names").read_text().split("\n")
            return {e: folder / f"{e}.forms" for e in known if e in self.names or not self.names}

        with explained("write", folder):
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "flock"):
                if not ((folder / "names").exists() and all(map(Path.exists, files().values()))):
                    _survey(folder, self.names, tell)
                return {name: pickle.loads(path.read_bytes()) for name, path in files().items()}

    def operators(self) -> list[Operator]:
        found = self.survey().items()
        return [operator_of(name, forms) for name, forms in found if not isinstance(forms, str)]

    def rerun(self, name: str, case_id: str, sizes: Mapping[str, Any]) -> list[str]:
        return ["audit", name, "-k", case_id]
