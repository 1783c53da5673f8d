"""Compiles one file: clang makes IR, this edits it, and clang compiles that."""

import platform
import subprocess
from collections.abc import Collection, Sequence
from pathlib import Path

from index64.emulator.instrument.gpu_arithmetic import for_whole_launches
from index64.emulator.instrument.instrument import instrumented

# That leaves inlining and the move to registers, and every operation as the source has it.
_PASSES_LEFT_OUT = (
    "instcombine,simplifycfg,early-cse,ipsccp,sccp,reassociate,loop-instsimplify,loop-simplifycfg,"
    "licm,loop-rotate,simple-loop-unswitch,loop-idiom,indvars,loop-deletion,loop-unroll-full,"
    "memcpyopt,bdce,float2int,loop-vectorize,loop-load-elim,vector-combine,loop-unroll,globalopt,"
    "instsimplify,div-rem-pairs,tailcallelim,loop-sink,loop-distribute,function-attrs,deadargelim,"
    "libcalls-shrinkwrap,infer-alignment,alignment-from-assumptions,lcssa,loop-simplify"
)
_FOR_TRACING = (
    *("-O1", "-gline-tables-only"),
    *("-Xclang", "-disable-lifetime-markers", "-mllvm", f"-opt-disable={_PASSES_LEFT_OUT}"),
)
# Of what optimising gains a probe, this gains most, and does not triple the time of its build.
_IN_REGISTERS = "-mllvm", "-optimize-regalloc", "-mllvm", "-regalloc=basic"
# In characters. Allocating registers takes more than linear time.
_LONG_IR = 2**25


def _clang(zig: str) -> list[str]:
    return [zig, "clang", f"--target={platform.machine()}-linux-gnu", "-w"]


def front_end(zig: str, flags: Sequence[str], traced: bool) -> list[str]:
    """The command, less its input and its output."""
    own = "-resource-dir", str(Path(zig).with_name("lib")), "-fno-discard-value-names"
    passes = _FOR_TRACING if traced else ("-Xclang", "-disable-llvm-passes")
    return [*_clang(zig), *own, *flags, *passes]


def compile_file(
    front: Sequence[str], source: str, target: str, users: Collection[str], is_linked: bool
) -> int:
    """It is traced if the user's files are given."""
    ir = Path(f"{target}.ll")
    if status := subprocess.call([*front, "-xc++", source, "-S", "-emit-llvm", "-o", str(ir)]):
        return status
    text = ir.read_text("latin-1")
    text = instrumented(text, users, is_linked) if users else for_whole_launches(text, is_linked)
    ir.write_text(text, "latin-1")
    back = [word for word in front if word.startswith(("-O", "-march"))]
    if users:
        back = ["-O0", *(_IN_REGISTERS if len(text) < _LONG_IR else ())]
    sections = "-fPIC", "-ffunction-sections", "-fdata-sections", "-ffp-contract=off"
    return subprocess.call([*_clang(front[0]), *back, *sections, "-c", str(ir), "-o", target])
