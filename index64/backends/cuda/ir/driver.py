"""Stands in for the C++ compiler: clang makes IR, this edits it, and clang compiles that.

ninja runs it, so it imports nothing but the standard library.
"""

import os
import platform
import subprocess
from collections.abc import Sequence
from pathlib import Path

from index64.backends.cuda.ir.gpu_arithmetic import for_whole_launches
from index64.backends.cuda.ir.instrument import instrumented

TRACED, USERS_FILE = "--index64-traced", "--index64-user="
# That leaves inlining and the move to registers, and every operation as the source has it.
_PASSES_LEFT_OUT = (
    "instcombine,simplifycfg,early-cse,ipsccp,sccp,reassociate,loop-instsimplify,loop-simplifycfg,"
    "licm,loop-rotate,simple-loop-unswitch,loop-idiom,indvars,loop-deletion,loop-unroll-full,"
    "memcpyopt,bdce,float2int,loop-vectorize,loop-load-elim,vector-combine,loop-unroll,globalopt,"
    "instsimplify,div-rem-pairs,tailcallelim,loop-sink,loop-distribute,function-attrs,deadargelim,"
    "libcalls-shrinkwrap,infer-alignment,alignment-from-assumptions,lcssa,loop-simplify"
)
_FOR_TRACING = (
    *("-O1", "-gline-tables-only", "-DINDEX64_SHADOWED"),
    *("-Xclang", "-disable-lifetime-markers", "-mllvm", f"-opt-disable={_PASSES_LEFT_OUT}"),
)


def main(zig: str, linker: str, arguments: Sequence[str]) -> int:
    if "-c" not in arguments:
        os.execv(linker, [linker, *arguments])
    clang = [zig, "clang", f"--target={platform.machine()}-linux-gnu", "-w"]
    traced = TRACED in arguments
    users = {word.removeprefix(USERS_FILE) for word in arguments if word.startswith(USERS_FILE)}
    words = [word for word in arguments if not word.startswith("--index64-")]
    at = words.index("-o") + 1
    target, words[at] = words[at], f"{words[at]}.ll"
    front = _FOR_TRACING if traced else ("-Xclang", "-disable-llvm-passes")
    source = "-resource-dir", str(Path(zig).with_name("lib")), "-xc++", "-fno-discard-value-names"
    if status := subprocess.call([*clang, *source, *words, *front, "-S", "-emit-llvm"]):
        return status
    ir = Path(words[at])
    text = ir.read_text("latin-1")
    ir.write_text(instrumented(text, users) if traced else for_whole_launches(text), "latin-1")
    # Optimised, a probe takes a third less time, and its build three times as long.
    back = ["-O0"] if traced else [word for word in words if word.startswith(("-O", "-march"))]
    sections = "-fPIC", "-ffunction-sections", "-fdata-sections", "-ffp-contract=off"
    return subprocess.call([*clang, *back, *sections, "-c", str(ir), "-o", target])
