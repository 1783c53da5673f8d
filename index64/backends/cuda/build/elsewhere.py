"""Stands in for the functions that a file calls and nothing here defines. Few are ever reached."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from index64.backends.cuda.lowering.symbols import DEVICE
from index64.backends.cuda.source.nearby import advice_on_definition
from index64.backends.cuda.source.tokens import quote
from index64.emulator.build.compiler_output import CALL_SITE
from index64.emulator.build.toolchain import demangled

# NVIDIA's libraries, and torch's for CUDA.
_OF_A_GPU = re.compile(
    r"(__)?cuda[A-Z]|cu[A-Z]|cu(blas|dnn|fft|rand|solver|sparse|tensor|pti|File)|nccl|nvml|nvrtc|npp"
    r"|(at|c10)::cuda::|(aoti_)?torch_\w*cuda"
)
_STARTS_A_LAUNCH = re.compile(r"GetParameterBuffer|LaunchDevice")
# These only make or adjust a handle, which the calls that need a GPU alone use. They give 0.
_SETS_UP = re.compile(
    r"(cu(blas|dnn|rand|solver|sparse))\w*(Create|Destroy|Set(Stream|MathMode|Attribute|Workspace))"
    r"(_v2)?$|at::cuda::getCurrentCUDA\w+Handle"
)


def _function_name(signature: str) -> str:
    head = re.split(r"[(<]", signature.replace("(anonymous namespace)::", ""))[0]
    return head.rpartition(" ")[2].partition("[")[0]


def traps_for(symbols: Sequence[str], texts: Mapping[Path, str]) -> str:
    """Returns C++ that defines each of these functions, to say why it cannot be run."""
    names = demangled([each.removeprefix(DEVICE) for each in symbols])
    lines = [f'#line 1 "{CALL_SITE}"', "#include <index64_runtime.h>"]
    for number, (symbol, name) in enumerate(zip(symbols, map(_function_name, names), strict=True)):
        if _SETS_UP.match(name):
            body = "return 0"
        elif symbol.startswith(DEVICE) and _STARTS_A_LAUNCH.search(name):
            body = 'index64::host::needs_gpu("a launch from a kernel")'
        elif _OF_A_GPU.match(name):
            body = f"index64::host::needs_gpu({quote(name.removesuffix('_v2'))})"
        else:
            why = f"{name} is in another file: {advice_on_definition(name, texts)}"
            body = f"index64::host::unsupported({quote(why)})"
        lines.append(f"long trap{number}() __asm__({quote(symbol)});")
        lines.append(f"long trap{number}() {{ {body}; }}")
    return "\n".join([*lines, ""])
