"""Builds and loads the runtime, which is the C++ half of the emulator."""

import ctypes
from functools import cache, partial
from pathlib import Path

from index64.emulator import device
from index64.emulator.build import headers
from index64.emulator.build.cache import (
    CompilerOutput,
    Recipe,
    build_once,
    compile_library,
    digest_of,
    library_path,
)
from index64.emulator.build.compiler_output import last_words
from index64.emulator.build.toolchain import host_compiler
from index64.model.activity import doing
from index64.model.errors import BuildError

# What code that runs on the emulator includes, and the runtime's own sources.
INCLUDE, RUNTIME = Path(__file__).with_name("include"), Path(__file__).with_name("runtime")
_FLAGS = ("-O2", "-std=c++17", "-pthread", "-U_FORTIFY_SOURCE", "-fvisibility=hidden")


@cache
def load_runtime() -> ctypes.CDLL:
    """Returns the runtime. Host libraries leave its symbols undefined, so it is loaded globally."""
    flags = (*_FLAGS, *device.compiler_flags())
    recipe = Recipe(host_compiler(), flags, ("-pthread", "-ldl"), (INCLUDE,))
    library = library_path("runtime", recipe, digest_of(RUNTIME), digest_of(INCLUDE))
    sources = sorted(RUNTIME.glob("*.cpp"))
    try:
        if not (built := headers.current(library)):
            with doing("building the host runtime, once"):
                built = build_once(library, partial(compile_library, recipe, sources))
    except CompilerOutput as output:
        raise BuildError(
            f"{recipe.compiler.path} cannot build the host runtime:\n{last_words(str(output))}"
        ) from None
    return ctypes.CDLL(str(built), mode=ctypes.RTLD_GLOBAL)
