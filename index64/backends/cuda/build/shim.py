"""Writes the translation unit that includes a user's file and gives its functions a C ABI."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from index64.backends.cuda.build import macros
from index64.backends.cuda.build.recipes import BINDING
from index64.backends.cuda.build.request import BuildRequest, Unit
from index64.backends.cuda.source import outline
from index64.backends.cuda.source.files import included_names, needs_whole_torch, uses_torch
from index64.backends.cuda.source.nearby import advice_on_definition, files_defining
from index64.backends.cuda.source.signatures import Signature, named
from index64.emulator.build.cache import digest_of, library_path
from index64.emulator.build.compiler_output import CALL_SITE, printable
from index64.model.errors import BuildError, CallError

_NAME = re.compile(r"(::)?[A-Za-z_]\w*(::[A-Za-z_]\w*)*(<[\w:<>, *+-]*>)?", re.ASCII)
_DEFINE = re.compile(r"[A-Za-z_]\w*(\([\w, .]*\))?(=[^\n\r\0]*(?<!\\))?", re.ASCII)
_MOST_LISTED = 12


def check_names(functions: Sequence[str], defines: Sequence[str]) -> None:
    for name in functions:
        if not _NAME.fullmatch(name):
            raise CallError(f"{name!r} is not the name of a C++ function")
    for define in defines:
        if not _DEFINE.fullmatch(define):
            raise BuildError(f"{define!r} is not a macro definition: write NAME or NAME=VALUE")


def _preamble(request: BuildRequest, unit: Unit) -> list[str]:
    """Returns the lines before the user's file."""
    on_host, texts = request.backend != "cuda", unit.values()
    lines: list[str] = []
    late: list[str] = []
    for define in request.defines:
        name, equals, value = define.partition("=")
        place = late if macros.may_clash(name.partition("(")[0]) else lines
        place.append(f"#define {name} {value if equals else 1}")
    lines.append("#include <assert.h>")  # again, since the prelude did not see NDEBUG
    if request.binds:
        lines.append(f"#define INDEX64_BINDS_{request.binds.upper()}")
    if uses_torch(texts):
        if needs_whole_torch(texts, has_pybind=on_host):
            lines.append("#define INDEX64_WHOLE_TORCH")
        if any(name.startswith("torch/csrc/stable/") for name in included_names(texts)):
            lines += [
                "#define INDEX64_STABLE_ABI",
                "#undef TORCH_TARGET_VERSION",
                "#define USE_CUDA 1",
            ]
        if any(re.search(r"\bTORCH_LIBRARY", text) for text in texts):
            lines.append("#define INDEX64_REGISTERS_OPERATORS")
        lines.append('#include "index64_torch_prelude.h"')
    return lines + late


def including(request: BuildRequest, unit: Unit) -> str:
    """Returns the source that includes the unit's file. It changes when the unit does."""
    name = str(next(iter(unit)))
    if re.search(r'["\n]', name):
        raise BuildError(f"cannot include {name!r}: its path has a quote or a line break")
    digest = library_path("", digest_of(BINDING), unit).parent.name
    start = f'#line 1 "{CALL_SITE}" // {digest}'
    return "\n".join([start, *_preamble(request, unit), f'#include "{name}"', ""])


def entry_points(request: BuildRequest, unit: Unit) -> list[str]:
    """Returns the lines after the file that has the functions."""
    on_host, defined = request.backend != "cuda", outline.functions(unit)
    lines = [f'#include "index64_{"host" if on_host else "cuda"}_entry.h"']
    if uses_torch(unit.values()):
        lines.append('#include "index64_torch_values.h"')
    hidden = macros.clashing(unit.values(), request.defines)
    lines = [*macros.without(hidden, lines), f'#line 1 "{CALL_SITE}"']
    if wrapper := request.wrapper:
        kind = "kThroughWrapper" if "<<<" in wrapper else "kLauncher"
        return [*lines, wrapper, f"INDEX64_EXPORT(0, {kind}, {request.functions[0]})"]
    for number, name in enumerate(request.functions):
        found = outline.matching(defined, name)
        # A function that a macro defines is not in the outline, and may be of either kind.
        kinds = {"kKernel" if item.says("__global__") else "kLauncher" for item in found}
        kind = kinds.pop() if len(kinds) == 1 else "kEither"
        if len({item.full_name for item in found}) == 1:
            name = found[0].full_name + "".join(name.partition("<")[1:])
        lines.append(f"INDEX64_EXPORT({number}, {kind}, {name})")
    return lines


def no_such_function(
    name: str, defined: Sequence[Signature], texts: Mapping[Path, str], compiler_says: str = ""
) -> str:
    """Says why `name` does not pick out one function, and shows what the file has."""
    file = next(iter(texts)).name
    if shown := [each for each in named(defined, name) if each.is_defined]:
        if len(shown) > 1:
            cause = f"{name} names more than one function in {file}"
        elif shown[0].template_parameters:
            cause = f"{name} does not give the template's arguments"
        else:
            cause = f"{name} cannot be called ({compiler_says[:200]})"
    else:
        cause = f"{file} defines no function called {name}"
        if files_defining(name, texts):
            cause += f": {advice_on_definition(name, texts)}"
        shown = [
            each
            for each in defined
            if each.is_defined and not each.is_only_on_device and each.name != "main"
        ]
    rows = [f"\n  {item}" for item in shown[:_MOST_LISTED]]
    if len(shown) > _MOST_LISTED:
        rows.append(f"\n  and {len(shown) - _MOST_LISTED} more")
    return printable(cause + (". Found:" if rows else "") + "".join(rows))
