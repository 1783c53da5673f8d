"""Stands in for functions that a file declares and another defines. Many are never reached."""

import ctypes
import itertools
import re
from collections.abc import Mapping
from pathlib import Path

from index64.backends.cuda.source.nearby import advice_on_definition
from index64.backends.cuda.source.tokens import quote, tokenize
from index64.emulator.build.toolchain import demangle, undefined_symbols

_LIBRARY_SCOPES = re.compile(r"(.* )?(at|c10|caffe2|index64|std|torch)::|aoti_|torch_|THP")


def traps_for_missing_functions(library: Path, texts: Mapping[Path, str]) -> str:
    """C++ that defines each of the user's missing functions as a trap. Empty if there are none."""
    first_uses: dict[str, str] = {}
    for path, text in texts.items():
        for word, after in itertools.pairwise(tokenize(text)):
            if after.text in ("(", "<"):
                first_uses.setdefault(word.text, f"{quote(str(path))}, {word.line}")
    process = ctypes.CDLL(None)
    traps = []
    for symbol in undefined_symbols(library):
        if hasattr(process, symbol):
            continue
        name = demangle(symbol)
        head = re.split(r"[(<]", name)[0]
        is_function = "(" in name or name == symbol
        place = first_uses.get(re.split(r"\W", head)[-1])
        if is_function and place and not _LIBRARY_SCOPES.match(head):
            head = head.removeprefix("void ")
            why = f"{head} is in another file: {advice_on_definition(head, texts)}"
            traps.append(
                f'extern "C" __attribute__((used, externally_visible)) void {symbol}() '
                f"{{ index64::host::unsupported({quote(why)}, {place}); }}\n"
            )
    return "".join(["#include <index64_runtime.h>\n", *traps]) if traps else ""
