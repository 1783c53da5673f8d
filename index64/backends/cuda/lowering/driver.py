"""Stands in for the compiler in a build for the host. Each source has its Job beside it."""

import re
import shutil
import subprocess
from collections.abc import Sequence

from index64.emulator.build import headers
from index64.emulator.build.driver import listing_of, paths_and_flags

# What a link prints before each function that neither it nor a library for the CPU defines.
MISSING = "index64: missing function "
_UNDEFINED = re.compile(r"NOTYPE +GLOBAL +\w+ +UND (\S+)")
# The process has these: the runtime's, and Python's.
_OF_THE_PROCESS = re.compile(r"index64_|_ZN7index644host|_?Py")


def _link(compiler: str, arguments: Sequence[str]) -> None:
    """Links the library.

    A missing function is an error, or it might be bound to a real CUDA library's.
    """
    subprocess.check_call([compiler, *arguments])
    command = ["readelf", "--dyn-syms", "--wide", arguments[arguments.index("-o") + 1]]
    symbols = _UNDEFINED.findall(subprocess.check_output(command).decode("latin-1"))
    if missing := [each for each in symbols if not _OF_THE_PROCESS.match(each)]:
        print(*(MISSING + each for each in missing), sep="\n")
        raise subprocess.CalledProcessError(1, compiler)


def _compile(cache: str, arguments: Sequence[str]) -> None:
    from index64.backends.cuda.lowering.clang import Clang, Job  # a link has no use for all that

    source, target, _ = paths_and_flags(arguments)
    built, read = Clang(cache, Job.of(source)).object_of(source)
    shutil.copyfile(built, target)
    headers.write_listing(listing_of(target), read)


def main(cache: str, compiler: str, arguments: Sequence[str]) -> int:
    try:
        if "-c" in arguments:
            _compile(cache, arguments)
        else:
            _link(compiler, arguments)
    except subprocess.CalledProcessError as failure:
        return failure.returncode
    return 0
