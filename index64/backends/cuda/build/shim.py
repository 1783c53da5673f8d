"""Writes the translation unit that includes a user's file and gives its functions a C ABI."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from index64.backends.cuda.build.compiler_output import CALL_SITE, printable
from index64.backends.cuda.source import outline
from index64.backends.cuda.source.files import included_names, uses_torch
from index64.backends.cuda.source.rewrite import has_file_scope_shared
from index64.backends.cuda.source.rewrite_torch import needs_whole_torch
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


def shim_source(
    include: str,
    texts: Mapping[Path, str],
    functions: Sequence[str],
    defines: Sequence[str],
    side: str,
) -> bytes:
    defined = outline.functions(texts)
    lines = []
    for define in defines:
        name, equals, value = define.partition("=")
        lines.append(f"#define {name} {value if equals else 1}")
    is_extension = uses_torch(texts.values())
    if side == "host":
        if any(map(has_file_scope_shared, texts.values())):
            lines.append("#define INDEX64_USES_FILE_SCOPE_SHARED")
        lines.append('#include "index64_host_prelude.h"')
    if is_extension:
        if needs_whole_torch(texts.values(), with_bindings=side == "cuda"):
            lines.append("#define INDEX64_WHOLE_TORCH")
        if any(name.startswith("torch/csrc/stable/") for name in included_names(texts.values())):
            lines += ["#define INDEX64_STABLE_ABI", "#undef TORCH_TARGET_VERSION"]
            lines += ["#define USE_CUDA 1"] if side == "cuda" else []
        if any(re.search(r"\bTORCH_LIBRARY", text) for text in texts.values()):
            lines.append("#define INDEX64_REGISTERS_OPERATORS")
        lines.append('#include "index64_torch_prelude.h"')
    lines += [f'#include "{include}"', f'#include "index64_{side}_entry.h"']
    if is_extension:
        lines.append('#include "index64_torch_values.h"')
    lines.append(f'#line 1 "{CALL_SITE}"')
    for number, name in enumerate(functions):
        found = outline.matching(defined, name)
        # A function that a macro defines is not in the outline, and may be of either kind.
        kinds = {"kKernel" if item.says("__global__") else "kLauncher" for item in found}
        kind = kinds.pop() if len(kinds) == 1 else "kEither"
        if len({item.full_name for item in found}) == 1:
            name = found[0].full_name + "".join(name.partition("<")[1:])
        lines.append(f"INDEX64_EXPORT({number}, {kind}, {name})")
    return "\n".join([*lines, ""]).encode(errors="surrogateescape")


def no_such_function(name: str, texts: Mapping[Path, str], compiler_says: str = "") -> str:
    """Says why `name` does not pick out one function, and shows what the file has."""
    defined = outline.functions(texts)
    file = next(iter(texts)).name
    if shown := outline.matching(defined, name):
        if len(shown) > 1:
            cause = f"{name} names more than one function in {file}"
        elif shown[0].template_parameters:
            cause = f"{name} does not give the template's arguments"
        else:
            cause = f"{name} cannot be called ({compiler_says[:200]})"
    else:
        cause = f"{file} defines no function called {name}"
        shown = [item for item in defined if not item.says("__device__") and item.name != "main"]
    rows = [f"\n  {item.signature}" for item in shown[:_MOST_LISTED]]
    if len(shown) > _MOST_LISTED:
        rows.append(f"\n  and {len(shown) - _MOST_LISTED} more")
    return printable(cause + (". Found:" if rows else "") + "".join(rows))
