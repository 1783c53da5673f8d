"""On the path of a scanned command, this starts the recording in each Python that it runs."""

import importlib.util
import os
import sys
from contextlib import suppress
from pathlib import Path

_here = Path(__file__).parent
if __name__ == "sitecustomize":
    sys.path[:] = [each for each in sys.path if Path(each) != _here]
    # The one that this hides.
    _ours = sys.modules.pop(__name__)
    with suppress(ImportError):
        importlib.import_module(__name__)
    sys.modules.setdefault(__name__, _ours)
    if not importlib.util.find_spec("index64"):
        sys.path.append(str(_here.parents[2]))
    # Under pytest our plugin starts it.
    _program = sys.orig_argv[len(sys.orig_argv) - len(sys.argv)].removeprefix("-m")
    _is_pytest = Path(_program).name in ("pytest", "py.test")
    if not _is_pytest and "INDEX64_RECORD" in os.environ and importlib.util.find_spec("torch"):
        from index64.scan.session import current

        current().resume()
