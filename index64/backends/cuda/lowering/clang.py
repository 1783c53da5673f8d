"""The steps from one half of a file to an object. clang makes IR, which is edited and compiled.

The front end's IR is the same for probes and for whole launches, and whichever kernels are wanted.
It takes most of the time, so it is cached by itself.
"""

import json
import platform
import subprocess
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from index64.backends.cuda.lowering.kernels import lower_kernels
from index64.backends.cuda.lowering.launchers import lower_launchers
from index64.emulator.build.driver import cached, listing_of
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
_TO_IR = (
    *("-O1", "-gline-tables-only", "-fdebug-compilation-dir=/", "-fno-discard-value-names"),
    *("-Xclang", "-disable-llvm-passes", "-Xclang", "-disable-lifetime-markers"),
    *("-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing", "-ffp-contract=off"),
    *("-fno-math-errno", "-U_FORTIFY_SOURCE"),
)
_FOR_TRACING = "-O1", "-mllvm", f"-opt-disable={_PASSES_LEFT_OUT}"
_TO_OBJECT = "-fPIC", "-ffunction-sections", "-fdata-sections", "-ffp-contract=off", "-c"
# Of what optimising gains a probe, this gains most, and does not triple the time of its build.
_IN_REGISTERS = "-mllvm", "-optimize-regalloc", "-mllvm", "-regalloc=basic"
# A kernel is written for a compiler that inlines nearly everything. This is LLVM's limit for NVPTX.
_INLINING = "-mllvm", "-inline-threshold=2750"
# In characters. Allocating registers takes more than linear time.
_LONG_IR = 2**25
# clang knows a `#pragma once` header again by its time, which a checkout or a reinstall changes.
_FOR_PARSING = "-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp"
_OPERATIONS_HEADER = Path(__file__).parent.parent / "host" / "include" / "index64_ptx.h"
_RUNTIME_HEADERS = Path(__file__).parents[3] / "emulator" / "include"


@dataclass(frozen=True)
class Job:
    """How to compile one half of one file. It lies beside the source, as JSON."""

    zig: str
    # Digests: of the tools and the preludes, of our other headers, and of the code that lowers.
    tools: str
    headers: str
    lowering: str
    flags: Sequence[str]
    # The header that comes first, and is parsed once for all files with these flags.
    prelude: str
    # The starts of the paths that are not the user's.
    supplied: Sequence[str]
    own_folders: Sequence[str] = ()
    # Whether one of those has a header that the prelude would take from elsewhere.
    hides_prelude: bool = False
    # Files that the compiler is to read from another, each as "path;other".
    remapped: Sequence[str] = ()
    # Whether other files may use what it defines.
    is_linked: bool = True
    # What tells its symbols from other files'.
    file: int = 0
    # The rest is for the device half.
    on_device: bool = False
    # What `-march=native` depends on. If it is set, the build is for whole launches.
    processor: str | None = None
    wanted: Sequence[int] | None = None

    def write(self, source: Path) -> None:
        source.with_suffix(".json").write_text(json.dumps(asdict(self)))

    @classmethod
    def of(cls, source: Path) -> "Job":
        return cls(**json.loads(source.with_suffix(".json").read_text()))


class Clang:
    def __init__(self, cache: str, job: Job) -> None:
        self._cache, self._job = cache, job
        self._command = job.zig, "clang", f"--target={platform.machine()}-linux-gnu", "-w"

    def _run(self, *arguments: str | Path) -> None:
        subprocess.check_call([*self._command, *arguments])

    def _parsed(self, header: str | Path, flags: Sequence[str], version: object) -> list[str]:
        """Returns the flags that bring in the header as clang has parsed it."""

        def parse(product: Path) -> None:
            output = "-fsyntax-only", "-Xclang", "-emit-pch", "-Xclang", "-o", "-Xclang", product
            self._run(*flags, *_FOR_PARSING, header, *output)

        parsed, _ = cached(self._cache, "headers.pch", (version, flags, header), parse)
        return ["-include-pch", str(parsed), "-Xclang", "-fno-validate-pch"]

    def front_end(self) -> list[str]:
        """Returns the command that reads a source, less its input and its output."""
        job = self._job
        half = "--cuda-device-only" if job.on_device else "--cuda-host-only"
        flags = [*job.flags, *_TO_IR, half, "-xcuda"]
        prelude = (
            ["-include", job.prelude]
            if job.hides_prelude
            else self._parsed(job.prelude, flags, job.tools)
        )
        own = [f"-I{each}" for each in job.own_folders]
        own += (
            word for each in job.remapped for word in ("-Xclang", "-remap-file", "-Xclang", each)
        )
        return [*self._command, *own, *flags, *prelude]

    def object_of(self, source: Path) -> tuple[Path, list[str]]:
        """Returns the object in the cache, and the user's files that it rests on."""
        job = self._job

        def make_ir(product: Path) -> None:
            output = "-MD", "-MF", listing_of(product), "-S", "-emit-llvm", "-o", product
            subprocess.check_call([*self.front_end(), source, *output])

        key = job.tools, job.headers, job.flags, job.own_folders, job.on_device, source.read_bytes()
        ir, read = cached(self._cache, "ir.ll", key, make_ir, list(map(Path, job.own_folders)))
        compiled = self._compile_kernels if job.on_device else self._compile_launchers
        built, _ = cached(
            self._cache, "object.o", (ir, job), lambda to: compiled(ir.read_text("latin-1"), to)
        )
        return built, read

    def _compile_launchers(self, text: str, product: Path) -> None:
        """Compiles the host half, always with hooks.

        A launcher does little work, so whole launches use the traced one too.
        """
        job = self._job
        self._compile_traced(lower_launchers(text, job.file, job.supplied, job.is_linked), product)

    def _compile_kernels(self, text: str, product: Path) -> None:
        job = self._job
        ir, cpp = lower_kernels(text, job.file, job.supplied, job.is_linked, job.wanted)
        if job.processor is None:
            self._compile_traced(ir, product, *self._linking(cpp, []))
            return
        # The operations are linked in first, since their shifts and casts are a GPU's too.
        native, draft = ["-march=native"], product.with_suffix(".ll")
        linking = *self._linking(cpp, native), "-O1", "-Xclang", "-disable-llvm-passes", *native
        draft.write_text(for_whole_launches(self._edited(ir, draft, *linking)), "latin-1")
        self._run("-O3", *_INLINING, *native, *_TO_OBJECT, draft, "-o", product)
        draft.unlink()

    def _edited(self, ir: str, draft: Path, *flags: str) -> str:
        """Returns what clang makes of the IR with these flags."""
        draft.write_text(ir, "latin-1")
        output = "-fno-discard-value-names", "-fPIC", "-S", "-emit-llvm", "-o", "-"
        return subprocess.check_output([*self._command, *flags, draft, *output]).decode("latin-1")

    def _compile_traced(self, ir: str, product: Path, *linking: str) -> None:
        draft = product.with_suffix(".ll")
        inlined = self._edited(ir, draft, *_FOR_TRACING, *linking)
        text = instrumented(inlined, self._job.supplied, self._job.on_device)
        draft.write_text(text, "latin-1")
        registers = _IN_REGISTERS if len(text) < _LONG_IR else ()
        self._run("-O0", *registers, *_TO_OBJECT, draft, "-o", product)
        draft.unlink()

    def _linking(self, cpp: str, native: Sequence[str]) -> list[str]:
        """Returns the flags that link the C++ of a module's operations into its IR."""
        resources = Path(self._job.zig).with_name("lib")
        flags = [f"-resource-dir={resources}", f"-I{_RUNTIME_HEADERS}", "-std=gnu++17", *_TO_IR]
        flags += [*native, "-Wno-c++11-narrowing", "-xc++"]

        version = self._job.tools, self._job.headers, self._job.processor

        def make_bitcode(product: Path) -> None:
            source = product.with_suffix(".cpp")
            source.write_text(f'#line 1 "index64-operations"\n{cpp}')
            prelude = self._parsed(_OPERATIONS_HEADER, flags, version)
            self._run(*flags, *prelude, source, "-c", "-emit-llvm", "-o", product)

        bitcode, _ = cached(self._cache, "operations.bc", (version, cpp), make_bitcode)
        return ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(bitcode)]
