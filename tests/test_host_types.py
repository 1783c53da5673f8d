"""The stand-ins give each expression the type that nvcc gives it. This needs nvcc, but no GPU.

The functions, members and constants come from the stand-ins' own text, so a new one is compared
without being listed here, unless it is overloaded.
"""

import re
import subprocess
from collections import defaultdict
from itertools import product
from pathlib import Path

import pytest
from compiling import STAND_IN_FLAGS

from index64.backends.cuda.build.recipes import CUDA_STAND_INS
from index64.backends.cuda.source.outline import declarations
from index64.backends.cuda.source.tokens import split_commas
from index64.emulator.build.toolchain import cuda_home, host_compiler
from index64.emulator.library import INCLUDE

pytestmark = pytest.mark.skipif(cuda_home() is None, reason="there is no nvcc")

SOURCE = Path(__file__).parent / "cuda" / "host_types.cu"
INTEGERS = ["short", "int", "unsigned", "long", "unsigned long", "long long", "unsigned long long"]
NUMBERS = [*INTEGERS, "float", "double"]
NARROW = ["__half", "__nv_bfloat16", "__half2", "__nv_bfloat162"]
VALUES = [*NUMBERS, "unsigned short", *NARROW]
KERNEL = "void (*)()"

# The arguments to try on overloaded names. `Any` takes the type of its parameter, and reports it.
OVERLOADS = {
    "min|max|pow|fmin|fmax|fmod|copysign": list(product(NUMBERS, repeat=2)),
    "abs|fabs|floor|ceil|round|l?l?rint|sqrt|exp|log2?": [[T] for T in NUMBERS],
    r"rsqrt|rcbrt|(sin|cos)pi|erfc?inv|erfcx|normcdf(inv)?": [["float"], ["double"]],
    "sincos(pi)?": [[T, "Any", "Any"] for T in ("float", "double")],
    r"atomicCAS\w*": [[f"{T}*", "Any", "Any"] for T in VALUES],
    r"atomic\w+|__st(cg|cs|wb|wt)": [[f"{T}*", "Any"] for T in VALUES],
    "__ld(g|c[agsv]|lu)": [[f"{T}*"] for T in VALUES],
    r"__shfl\w*": [["Any", T, "Any", "Any"] for T in VALUES],
    r"__(match|reduce)\w*": [["Any", T, *rest] for T in NUMBERS for rest in ([], ["Any"])],
    r"__dp[24]a\w*": [[T, T, "Any"] for T in ("int", "unsigned")],
    r"(?!.*(half|bfloat|hiloint))(_*h|__(low|high))\w+": [
        [T] * count for T in ("__half", "__half2", "int") for count in (1, 2, 3)
    ],
    r"cuda(Func|Launch(Coop\w*)?Kernel$)\w*": [
        [*first, *["Any"] * count] for first in (["void*"], ["Any", "void*"]) for count in range(6)
    ],
    r"cudaOccupancy\w+": [
        [*["Any"] * before, KERNEL, *["Any"] * after] for before in (1, 2) for after in (2, 3)
    ],
    r"cuda(Malloc|HostAlloc|HostGetDevicePointer)\w*": [
        ["float**", *["Any"] * count] for count in (1, 2, 3)
    ],
    r"cudaMemcpyToSymbol\w*": [["int*", *["Any"] * count] for count in range(2, 6)],
    r"cuda(MemcpyFrom|Get)Symbol\w*": [["Any", "int*", *["Any"] * count] for count in range(5)],
}
FROM_THE_C_LIBRARY = (
    "pow fmin fmax fmod copysign abs fabs floor ceil round rint llrint sqrt exp log2"
)
NOT_COMPARABLE = {
    "cudaLaunchKernelEx",  # its first parameter is ours, and brings the caller's line along
    "cudaThreadSynchronize",  # gone from CUDA 13
    "cudaMemPrefetchAsync",  # changed in CUDA 13
    # These are exact, so CUDA has only their _rn.
    *(f"__{sign}int2double_r{mode}" for sign in ("", "u") for mode in "duz"),
}


def with_headers(folder, *arguments):
    return run(
        host_compiler().path,
        "-std=c++17",
        "-w",
        f"-I{folder}",
        *STAND_IN_FLAGS[1:],
        "-x",
        "c++",
        *arguments,
    )


def symbols(headers, folder, *flags):
    """An object file's bytes. With -flto it names its symbols, and no time goes on its code."""
    with_headers(headers, *flags, "-flto", "-c", folder / "all.cu", "-o", folder / "all.o")
    return (folder / "all.o").read_text("latin-1")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[:4000]
    return done.stdout


def stand_in_declarations():
    """Those at file scope, with the macros expanded."""
    pieces = re.split(
        r'^# \d+ "(.*)".*$', with_headers(CUDA_STAND_INS, "-E", SOURCE), flags=re.MULTILINE
    )
    files = zip(pieces[1::2], pieces[2::2], strict=True)
    ours = "".join(
        text for file, text in files if file.startswith((str(CUDA_STAND_INS), str(INCLUDE)))
    )
    return [item for item in declarations(ours) if not item.scope]


class Program:
    """The hand-written expressions of SOURCE, then rows for what the stand-ins declare."""

    def __init__(self):
        lines = SOURCE.read_text().splitlines()
        self.rows = {number: line.strip() for number, line in enumerate(lines, 1)}
        self.definitions, self.bodies = [f'#include "{SOURCE}"'], {"host": [], "device": []}
        found = stand_in_declarations()
        arities = defaultdict(set, {name: {1, 2} for name in FROM_THE_C_LIBRARY.split()})
        for item in found:
            words = [token.text for token in item.head]
            if item.name and item.name.isidentifier() and item.body and "operator" not in words:
                required = sum("=" not in parameter for parameter in item.parameters)
                arities[item.name].update(range(required, len(item.parameters) + 1))
            elif words[:1] == ["enum"]:
                for constant in filter(None, split_commas(item.body[1:-1])):
                    self.add_constant(words[1], constant[0].text)
            elif words[:1] == ["struct"] and item.body and not words[-1].startswith("CU"):
                self.add_members(item.head[-1].text, item)
        self.functions = arities.keys() - NOT_COMPARABLE
        for name in sorted(self.functions):
            self.add_function(name, arities[name])

    def row(self, text):
        self.rows[len(self.rows) + 1] = text
        return len(self.rows)

    def add_if_valid(self, text, owner, type_name):
        """`type_name` is in terms of `T`, the owner. Not every CUDA has every member."""
        row = self.row(text)
        self.definitions.append(
            f"template <typename T> auto row{row}(int) -> decltype(note<{row}, {type_name}>()) "
            f"{{ note<{row}, {type_name}>(); }} template <typename T> void row{row}(long) {{}}"
        )
        self.bodies["host"].append(f"row{row}<{owner}>(0);")

    def add_constant(self, enum, name):
        self.add_if_valid(name, enum, f"Numbers<T::{name}>")

    def add_members(self, struct, item):
        for member in item.members:
            text = " ".join(token.text for token in member.head)
            if not member.name and not re.match(r"union|[^=]*\(", text):
                for name in re.findall(r"(\w+) ?(?:,|\[|$)", text.partition("=")[0]):
                    self.add_if_valid(f"{struct}::{name}", struct, f"decltype(T::{name})")
        if not struct.startswith("cuda"):
            self.add_if_valid(f"layout of {struct}", struct, "Numbers<sizeof(T), alignof(T)>")

    def add_function(self, name, arities):
        on_device = not name.startswith("cuda") or re.search("Dependency|Programmatic", name)
        side = "device" if on_device else "host"
        self.definitions.append(f"FUNCTION({side}, {name});")
        overloads = (lists for names, lists in OVERLOADS.items() if re.fullmatch(names, name))
        for arguments in next(overloads, [["Any"] * count for count in sorted(arities)]):
            if len(arguments) not in arities:
                continue
            row = self.row(f"{name}({', '.join(arguments)})")
            parts = [side, row, name, len(arguments), *arguments]
            self.bodies[side].append(f"ATTEMPT({', '.join(map(str, parts))});")

    def write(self, path):
        host, device = ("\n".join(self.bodies[side]) for side in ("host", "device"))
        functions = [f"#ifndef __NVCC__\nvoid on_host() {{\n{host}\n}}\n#endif"]
        functions += [f"#ifdef __CUDACC__\n__global__ void on_device() {{\n{device}\n}}\n#endif"]
        path.write_text("\n".join([*self.definitions, *functions, ""]))

    def types_in(self, compiled):
        """Maps (expression, argument or -1) to a type."""
        mangled = "\n".join(set(re.findall(r"_Z9seen_type\w+?PT2_v", compiled)))
        found = re.findall(
            r"seen_type<(\d+), \d+, (-?\d+), (.*)>\(\)", run("c++filt", input=mangled)
        )
        return {(self.rows[int(row)], int(part)): T.strip() for row, part, T in found if int(row)}


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder, program = tmp_path_factory.mktemp("types"), Program()
    program.write(folder / "all.cu")
    host = symbols(CUDA_STAND_INS, folder)
    # nvcc would leave the host's half to the same compiler, after a slow pass of its own.
    # Without nvcc the real headers pass a kernel as a void*, which takes -fpermissive.
    real = symbols(cuda_home() / "include", folder, "-fpermissive")
    flags = ["-std=c++17", "-w", "-arch=compute_90", "-rdc=true", "--expt-relaxed-constexpr"]
    run(cuda_home() / "bin" / "nvcc", *flags, "-ptx", "all.cu", cwd=folder)
    real += (folder / "all.ptx").read_text()
    return program, program.types_in(host), program.types_in(real)


def test_every_type_is_the_one_that_nvcc_gives(compiled):
    _, host, real = compiled
    wrong = [
        f"{text}, {f'argument {part + 1}' if part >= 0 else 'result'}: {host.get((text, part))} "
        f"on the host, {expected} with nvcc"
        for (text, part), expected in sorted(real.items())
        if host.get((text, part)) != expected
    ]
    assert not wrong, "\n".join(wrong)


def test_nothing_escapes_the_comparison(compiled):
    program, _, real = compiled
    compared = {text for text, _ in real}
    written = {text for text in program.rows.values() if text.startswith(("TYPE(", "IS("))}
    assert written <= compared
    called = {text.partition("(")[0] for text in compared}
    assert not (missed := program.functions - called), " ".join(sorted(missed))
    assert {"cudaDeviceProp::maxGridSize", "cudaErrorInvalidValue", "layout of float4"} <= compared
