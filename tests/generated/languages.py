"""Writes generated kernels in CUDA and in Triton, with the same arithmetic on the same types."""

import re

from generated.kernels import ARGUMENTS, MOST_X, MOST_Y, SIZES, Do, For, Let, Only

_NUMBERS = (*ARGUMENTS, "lines", "done", "total")


class _Text:
    """A file's lines, and for each seed those that a verdict may blame."""

    def __init__(self, pairs):
        self.lines, self.blamed = self.head.splitlines(), {pair.seed: [] for pair in pairs}
        for pair in pairs:
            for faulty in (False, True):
                self.pair, self.number = pair, 2 * pair.seed + faulty
                self.narrowed, self._unused = pair.narrowed if faulty else None, None
                self.twin()

    def add(self, text, step=None):
        """The narrowed step may be blamed, and so may the first that misreads it."""
        self.lines.append(text)
        is_it = step is not None and step is self.narrowed
        if is_it or (self._unused and re.search(rf"\b{self._unused}\b", text)):
            self.blamed[self.pair.seed].append(len(self.lines))
            self._unused = step.name if is_it else None

    def types(self, step):
        """The type that a step is declared in, and the one that its operands are cast to."""
        wide, narrow = self.names["int64"], self.names[self.pair.type]
        if step is not self.narrowed:
            return wide, wide
        return (wide, narrow) if self.pair.in_operands else (narrow, wide)


class Cuda(_Text):
    suffix = "cu"
    head = """#include <cstdint>
#include <curand_kernel.h>
int64_t cdiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
template <typename T> __global__ void again(const T* x, T* out, int64_t n) {
for (int64_t i = blockIdx.x * 64 + threadIdx.x; i < n; i += 64 * 1024) out[i] = x[i] * 2; }"""

    def __init__(self, pairs):
        self.names = {"int64": "int64_t", "int": "int", "unsigned": "unsigned"}
        super().__init__(pairs)
        # All are behind one function, so that one build serves.
        sizes = ", ".join(f"int64_t {name}" for name in ARGUMENTS)
        self.lines.append(
            "cudaError_t run(int which, const void* x, const int64_t* ids, const float* lookup, "
            f"void* out, {sizes}) {{ switch (which) {{"
        )
        for n in (2 * pair.seed + faulty for pair in pairs for faulty in (0, 1)):
            given = f"(k{n}::T*)x, ids, lookup, (k{n}::T*)out, {', '.join(ARGUMENTS)}"
            self.lines.append(f"case {n}: return k{n}::launch({given});")
        self.lines.append("} abort(); }")

    def _step(self, step):
        declared, computed = self.types(step)
        match step:
            case Let(name, value):
                cast = re.sub(r"#(\w+)#", rf"{computed}(\1)", value)
                return f"const {declared} {name} = {cast};"
            case For(name, start, stop, by):
                return f"for ({declared} {name} = {start}; {name} < {stop}; {name} += {by}) {{"
            case Only(condition):
                return f"if ({condition}) {{"
        return {
            "read id": "const int64_t listed = ids[row];",
            "read": "T value = *(const T*)((const char*)x + byte);",
            "hash": "unsigned h = unsigned(row) * 2654435761u; h ^= h >> 15; "
            "const unsigned slot = (h * 2246822519u) % 1000;",
            "congruence": "const unsigned slot = (unsigned(col) * 1664525u + 1013904223u) >> 24;",
            "look up": "value += lookup[slot] > 0;",
            "draw": "curandStatePhilox4_32_10_t state; curand_init(7, 0, position, &state); "
            "value += T(2 * curand_uniform(&state));",
            "add": "atomicAdd(out + to, value);",
            "write": "out[to] = value + 1;",
            "clear": "out[cleared] = 0;",
        }[step.what]

    def twin(self):
        pair, add = self.pair, self.add
        element = {"uint8": "uint8_t", "int16": "int16_t", "float32": "float"}[pair.dtype]
        tensors = "const T* x, const int64_t* ids, const float* lookup, T* out"
        add(f"namespace k{self.number} {{ using T = {element};")
        add(f"__global__ void kernel({tensors}, {', '.join(f'int64_t {e}' for e in _NUMBERS)}) {{")
        for axis in "xyz":
            add(f"const unsigned block_{axis} = blockIdx.{axis}, blocks_{axis} = gridDim.{axis};")
        add("const unsigned lane = threadIdx.x;")
        for step in pair.steps:
            add(self._step(step), step)
        add("}" * (1 + sum(isinstance(step, For | Only) for step in pair.steps)))
        add(f"cudaError_t launch({tensors}, {', '.join(f'int64_t {e}' for e in ARGUMENTS)}) {{")
        add("int64_t lines = batch * rows, done = 0;")
        for each in pair.guards:
            add(f"if (!({each})) return cudaErrorInvalidValue;")
        whole = (each.replace("total", "lines * cols") for each in pair.grid)
        add(f"if ({' * '.join(whole)} > {MOST_X}) return cudaErrorInvalidValue;")
        add(self._step(pair.total), pair.total)
        grid, more = f"dim3({', '.join(pair.grid)})", f"(done += {MOST_Y}) < lines"
        nbytes = f"{pair.out_rows} * cols * {SIZES[pair.dtype]}"
        launch = f"kernel<<<{grid}, {pair.threads}>>>(x, ids, lookup, %s, {', '.join(_NUMBERS)});"
        launch = f"do {launch} while ({more});" if pair.is_chunked else launch
        if pair.sink == "chained":
            add(f"T* spare; cudaMalloc(&spare, {nbytes});")
            add(launch % "spare")
            add("again<<<1024, 64>>>(spare, out, lines * cols); cudaFree(spare);")
        else:
            add(f"cudaMemset(out, 0, {nbytes});" * (pair.sink != "store"))
            add(launch % "out")
        add("return cudaGetLastError(); } }")

    @staticmethod
    def call(pair, faulty):
        return f"run({2 * pair.seed + faulty}, {pair.arguments})"


class Triton(_Text):
    suffix = "py"
    head = """import torch, triton, triton.language as tl
from triton import cdiv
least = min
@triton.jit
def again(x, out, n: tl.int64):
    for base in range(tl.program_id(0).to(tl.int64) * 64, n, 64 * 1024):
        i = base + tl.arange(0, 64)
        tl.store(out + i, tl.load(x + i, i < n) * 2, i < n)"""

    def __init__(self, pairs):
        self.names = {"int64": "tl.int64", "int": "tl.int32", "unsigned": "tl.uint32"}
        super().__init__(pairs)

    def _steps(self, steps, indent, live):
        for at, step in enumerate(steps):
            declared, computed = self.types(step)
            match step:
                case Let(name, value):
                    cast = re.sub(r"#(\w+)#", rf"tl.cast(\1, {computed})", value)
                    if self.narrowed and step is not self.narrowed:
                        # C++ widens the narrow side of a division, and Triton may refuse it.
                        narrow = self.narrowed.name
                        divided = rf"\b{narrow}(?= [/%])|(?<=[/%] ){narrow}\b"
                        cast = re.sub(divided, f"{narrow}.to(tl.int64)", cast)
                    self.add(f"{indent}{name} = ({cast.replace('/', '//')}).to({declared})", step)
                case Only(condition):
                    self.add(f"{indent}{live}_ = {live} & ({condition})")
                    live += "_"
                case For(name, start, stop, by) if step is self.narrowed:
                    self.add(f"{indent}{name} = tl.cast({start}, {declared})", step)
                    self.add(f"{indent}while {name} < {stop}:", step)
                    self._steps(steps[at + 1 :], indent + "    ", live)
                    self.add(f"{indent}    {name} = ({name} + {by}).to({declared})", step)
                    return
                case For(name):
                    bounds = (f"tl.cast({e}, tl.int64)" for e in (step.start, step.stop, step.step))
                    self.add(f"{indent}for {name} in range({', '.join(bounds)}):")
                    indent += "    "
                case Do(what):
                    self.add(indent + self._done(what, live))

    @staticmethod
    def _done(what, live):
        return {
            "read id": f"listed = tl.load(ids + row + 0 * lane, {live}, 0)",
            "read": "value = tl.load((x.to(tl.pointer_type(tl.uint8)) + byte)"
            f".to(x.dtype), {live})",
            "hash": "h = row.to(tl.uint32) * 2654435761; h ^= h >> 15; "
            "slot = (h * 2246822519) % 1000",
            "congruence": "slot = (col.to(tl.uint32) * 1664525 + 1013904223) >> 24",
            "look up": f"value += (tl.load(lookup + slot + 0 * lane, {live}) > 0).to(value.dtype)",
            "draw": "value += (2 * tl.rand(7, position)).to(value.dtype)",
            "add": f"tl.atomic_add(out + to, value, {live})",
            "write": f"tl.store(out + to, value + 1, {live})",
            "clear": f"tl.store(out + cleared, 0, {live})",
        }[what]

    def twin(self):
        pair, add, n = self.pair, self.add, self.number
        numbers = ", ".join(f"{name}: tl.int64" for name in _NUMBERS[:-1])
        total = self.names[pair.type if pair.total is self.narrowed else "int64"]
        add(f"@triton.jit(do_not_specialize={list(_NUMBERS)})")
        add(f"def kernel{n}(x, ids, lookup, out, {numbers}, total: {total}):", pair.total)
        for number, axis in enumerate("xyz"):
            add(f"    block_{axis} = tl.program_id({number})")
            add(f"    blocks_{axis} = tl.num_programs({number})")
        add(f"    lane = tl.arange(0, {pair.threads})")
        add("    live = lane >= 0")
        self._steps(pair.steps, "    ", "live")
        add(f"def run{n}(x, ids, lookup, out, {', '.join(ARGUMENTS)}):")
        add("    lines, total, done = batch * rows, batch * rows * cols, 0")
        add("    pitch = x.stride(0)" * pair.takes_views)
        add(f"    assert {' and '.join([*pair.guards, ' * '.join(pair.grid)])} <= {MOST_X}")
        target = {"chained": "torch.empty_like(out)", "store": "out"}.get(pair.sink, "out.zero_()")
        add(f"    target = {target}")
        add(f"    for done in range(0, lines if {pair.is_chunked} else 1, {MOST_Y}):")
        grid = ", ".join(pair.grid)
        add(f"        kernel{n}[({grid},)](x, ids, lookup, target, {', '.join(_NUMBERS)})")
        add("    again[(1024,)](target, out, total)" * (pair.sink == "chained"))

    @staticmethod
    def call(pair, faulty):
        return f"run{2 * pair.seed + faulty}({pair.arguments})"


LANGUAGES = (Cuda, Triton)
