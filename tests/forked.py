"""Runs `python -m MODULE` in a fork of a process that has imported torch, which saves seconds."""

import atexit
import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["index64.engine.runner"])


def _main(words, folder, environment, log):
    from index64.engine import nursery

    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(output, stream)
    sys.path[:0] = [str(folder), *environment.get("PYTHONPATH", "").split(os.pathsep)]
    sys.argv = [*map(str, words)]
    nursery.fork_now()
    try:
        runpy.run_module(words[0], run_name="__main__", alter_sys=True)
    finally:
        atexit._run_exitfuncs()


def run(words, folder, environment, timeout):
    """Its exit status, and all that it printed."""
    with tempfile.NamedTemporaryFile() as log:
        process = _CONTEXT.Process(target=_main, args=(words, folder, environment, log.name))
        process.start()
        process.join(timeout)
        process.kill()
        process.join()
        return process.exitcode, Path(log.name).read_text()
