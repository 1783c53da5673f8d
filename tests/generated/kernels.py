"""Writes a kernel from parts, and knows the largest value that each of its integers takes.

A line that can be narrowed has `@` for the integer's type and `#` around the operands. The peak
is over every thread that gets there, so the kernel is wrong exactly where it passes the type.
"""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from types import SimpleNamespace

LIMITS = {"int": 2**31 - 1, "unsigned": 2**32 - 1}
TYPES = {"uint8": ("uint8_t", 1), "int16": ("int16_t", 2), "float32": ("float", 4)}
MOST_X, MOST_Y = 2**31 - 1, 65535


def cdiv(a, b):
    return -(-a // b)


@dataclass
class Line:
    text: str
    peak: Callable[[SimpleNamespace], int] | None = None

    def written(self, declared="int64_t", computed="int64_t"):
        return re.sub(r"#([\w.]+)#", rf"{computed}(\1)", self.text).replace("@", declared)


@dataclass
class Part:
    launcher: list[Line] = field(default_factory=list)
    kernel: list[Line] = field(default_factory=list)
    # The blocks along x, where the launcher declines too many.
    blocks: Callable[[SimpleNamespace], int] = lambda s: 0


def total(s):
    return s.lines * s.cols


_TOTAL = Line("const @ total = #lines# * #cols#;", total)
_DECLINE = Line(f"if (blocks > {MOST_X}) return cudaErrorInvalidValue;")
_SPLIT = [
    Line("const @ row = i / cols;", lambda s: s.lines - 1),
    Line("const @ col = i % cols;", lambda s: s.cols - 1),
]


def flat(rng, threads):
    items = rng.choice([1, 1, 4, 6, 64])
    tile = threads * items

    def blocks(s):
        return cdiv(total(s), tile)

    launcher = [_TOTAL, Line(f"const int64_t blocks = (total + {tile - 1}ll) / {tile};"), _DECLINE]
    kernel = [
        Line("const @ start = #blockIdx.x# * " + f"{tile};", lambda s: (blocks(s) - 1) * tile),
        Line(f"for (int item = 0; item < {items}; ++item) {{"),
        Line(
            f"const @ i = #start# + item * {threads} + #threadIdx.x#;",
            lambda s: blocks(s) * tile - 1,
        ),
        Line("if (i >= total) return;"),
    ]
    if items > 1:  # a thread that has left by then would make the peak less
        kernel[-1] = Line("if (i >= total) continue;")
    return Part([*launcher, Line("const dim3 grid(blocks);")], kernel + _SPLIT, blocks)


def striding(rng, threads):
    most = rng.choice([132, 4096, MOST_Y, MOST_X])

    def step(s):
        return min(cdiv(total(s), threads), most) * threads

    grid = f"const dim3 grid(min((total + {threads - 1}ll) / {threads}, {most}ll));"
    kernel = [
        Line("const @ step = #gridDim.x# * #blockDim.x#;", step),
        Line("const @ first = #blockIdx.x# * #blockDim.x# + #threadIdx.x#;", lambda s: step(s) - 1),
        Line("for (@ i = first; i < total; i += step) {", lambda s: total(s) - 1 + step(s)),
    ]
    return Part([_TOTAL, Line(grid)], kernel + _SPLIT)


def _along(name, size, axis, most):
    text = f"for (@ {name} = blockIdx.{axis}; {name} < {size}; {name} += gridDim.{axis}) {{"
    return Line(text, lambda s: getattr(s, size) - 1 + min(getattr(s, size), most))


def row_per_block(rng, threads):
    most = rng.choice([1, 1024, MOST_X])
    columns = "for (@ col = threadIdx.x; col < cols; col += blockDim.x) {"
    kernel = [_along("row", "lines", "x", most), Line(columns, lambda s: s.cols - 1 + threads)]
    return Part([_TOTAL, Line(f"const dim3 grid(min(lines, int64_t{{{most}}}));")], kernel)


def _tiled(threads, grid, outer):
    def blocks(s):
        return cdiv(s.cols, threads)

    launcher = [_TOTAL, Line(f"const int64_t blocks = (cols + {threads - 1}) / {threads};")]
    column = "const @ col = #blockIdx.x# * #blockDim.x# + #threadIdx.x#;"
    kernel = [Line(column, lambda s: blocks(s) * threads - 1), Line("if (col >= cols) return;")]
    return Part([*launcher, _DECLINE, Line(grid)], kernel + outer, blocks)


def two_axes(rng, threads):
    grid = f"const dim3 grid(blocks, min(lines, int64_t{{{MOST_Y}}}));"
    return _tiled(threads, grid, [_along("row", "lines", "y", MOST_Y)])


def three_axes(rng, threads):
    most = f"int64_t{{{MOST_Y}}}"
    outer = [
        _along("plane", "batch", "z", MOST_Y),
        _along("within", "rows", "y", MOST_Y),
        Line("const @ row = #plane# * #rows# + #within#;", lambda s: s.lines - 1),
    ]
    return _tiled(
        threads, f"const dim3 grid(blocks, min(rows, {most}), min(batch, {most}));", outer
    )


def _place(name, row, pitch, count, size):
    """The lines that make `name`, the offset of a column in a row."""

    def start(s):
        return (getattr(s, count) - 1) * getattr(s, pitch)

    return [
        Line(f"const @ {name}_row = #{row}# * #{pitch}#;", start),
        Line(f"const @ {name} = #{name}_row# + #col#;", lambda s: start(s) + s.cols - 1),
        Line(f"const @ {name}_byte = #{name}# * {size};", lambda s: (start(s) + s.cols - 1) * size),
    ]


@dataclass
class Pair:
    """One call, and the text of its launcher with and without the fault."""

    seed: int

    def __post_init__(self):
        rng = random.Random(self.seed)
        shape = rng.choice([flat, flat, striding, striding, row_per_block, two_axes, three_axes])
        self.threads = rng.choice([32, 96, 128, 192, 256])
        source = rng.choice(["dense", "dense", "reversed", "strided", "gather"])
        self.sink = rng.choice(["store", "store", "chained", "add", "scatter"])
        self.sink = "add" if (source, self.sink) == ("gather", "scatter") else self.sink
        self.dtype = "float32" if self.sink in ("add", "scatter") else rng.choice(list(TYPES))
        self.kinds = f"{shape.__name__} {source} {self.sink}"
        self.part = shape(rng, self.threads)
        self._has_batch = shape is three_axes and source != "strided"
        self._add_accesses(source)
        lines = [line for line in self.part.launcher + self.part.kernel if line.peak]
        self.narrowed, self.type = rng.choice(lines), rng.choice(list(LIMITS))
        self._in_operands = "#" in self.narrowed.text and rng.random() < 0.6
        self.pins = {name: rng.choice([3, 48, 1000, 4096]) for name in self.names}
        for name in rng.sample(self.names, rng.choice([1, 1, 1, 2])):
            del self.pins[name]

    def _add_accesses(self, source):
        kernel, launcher, size = self.part.kernel, self.part.launcher, TYPES[self.dtype][1]
        rows = "batch * rows" if self._has_batch else "rows"
        dense, table = f"{self.dtype}[{rows}, cols]", f"{self.dtype}[table, cols]"
        x, out, ids = dense, dense, "None"
        if source == "gather" or self.sink == "scatter":
            ids = f"index(int64[{rows}], table)"
            kernel.append(Line("const @ id = ids[row];", lambda s: s.table - 1))
        if source == "gather":
            x, read = table, _place("from", "id", "cols", "table", size)
        elif source == "strided":
            x = f"strided({dense}, [cols + gap, 1])"
            read = _place("from", "row", "pitch", "lines", size)
        elif source == "reversed":
            read = [Line("const @ back = lines - 1 - row;", lambda s: s.lines - 1)]
            read += _place("from", "back", "cols", "lines", size)
        else:
            read = _place("from", "row", "cols", "lines", size)
        target, count = ("id", "table") if self.sink == "scatter" else ("row", "lines")
        out = table if self.sink == "scatter" else out
        kernel += [*read, Line("const T value = *(const T*)((const char*)x + from_byte);")]
        kernel += _place("to", target, "cols", count, size)[:2]
        adds = self.sink in ("add", "scatter")
        kernel.append(Line("atomicAdd(out + to, value);" if adds else "out[to] = value + 1;"))
        nbytes = Line(
            f"const @ bytes = #{count}# * #cols# * {size};",
            lambda s: getattr(s, count) * s.cols * size,
        )
        launch = f"kernel<<<grid, {self.threads}>>>(x, ids, %s, {_SIZES}, lines, total);"
        if adds:
            launcher += [nbytes, Line("cudaMemset(out, 0, bytes);"), Line(launch % "out")]
        elif self.sink == "chained":
            launcher += [nbytes, Line("T* spare;"), Line("cudaMalloc(&spare, bytes);")]
            again = "again<<<1024, 64>>>(spare, out, lines * cols);"
            launcher += [Line(launch % "spare"), Line(again), Line("cudaFree(spare);")]
        else:
            launcher.append(Line(launch % "out"))
        if not any("total" in line.text for line in kernel):
            launcher[0] = Line(_TOTAL.text)
        sizes = "batch" if self._has_batch else "1", "rows", "cols"
        sizes += "table" if ids != "None" else "0", "cols + gap" if source == "strided" else "0"
        self._arguments = f"{x}, {ids}, out({out}), {', '.join(sizes)}"
        used = set(re.findall(r"\w+", self._arguments))
        self.names = [name for name in ("batch", "rows", "cols", "table", "gap") if name in used]

    def call(self, faulty):
        return f"run({2 * self.seed + faulty}, {self._arguments})"

    def _sizes(self, values):
        s = SimpleNamespace(**{"batch": 1, "gap": 0, **values})
        s.lines, s.pitch = s.batch * s.rows, s.cols + s.gap
        return s

    def declines(self, values):
        return self.part.blocks(self._sizes(values)) > MOST_X

    def is_wrong(self, values):
        return self.narrowed.peak(self._sizes(values)) > LIMITS[self.type]

    def source(self, faulty):
        """Its lines, and the places among them of the narrowed line and of its first use."""
        narrow = {"computed" if self._in_operands else "declared": self.type}
        lines, blamed = [], []

        def add(part):
            name = None
            for line in part:
                is_it = faulty and line is self.narrowed
                lines.append(line.written(**narrow) if is_it else line.written())
                if is_it or (name and re.search(rf"\b{name}\b", line.text)):
                    blamed.append(len(lines))
                    name = re.search(r"@ (\w+)", line.text)[1] if is_it else None

        sizes = ", ".join(f"int64_t {name}" for name in _SIZES.split(", "))
        lines.append(f"namespace k{2 * self.seed + faulty} {{ using T = {TYPES[self.dtype][0]};")
        lines.append(
            f"__global__ void kernel(const T* x, const int64_t* ids, T* out, {sizes}, "
            "int64_t lines, int64_t total) {"
        )
        add(self.part.kernel)
        lines.append("}" * (1 + sum(line.text.endswith("{") for line in self.part.kernel)))
        lines.append(f"cudaError_t launch(const T* x, const int64_t* ids, T* out, {sizes}) {{")
        lines.append("const int64_t lines = batch * rows;")
        add(self.part.launcher)
        return [*lines, "return cudaGetLastError(); } }"], blamed


_SIZES = "batch, rows, cols, table, pitch"
_HEAD = """#include <cstdint>
template <typename T> __global__ void again(const T* x, T* out, int64_t n) {
for (int64_t i = blockIdx.x * 64 + threadIdx.x; i < n; i += 64 * 1024) out[i] = x[i] * 2; }"""


def write_file(path, pairs):
    """All of them behind one function, so that one build serves. Gives the lines to blame."""
    lines, blamed, cases = _HEAD.splitlines(), {}, []
    for pair in pairs:
        for faulty in (False, True):
            text, places = pair.source(faulty)
            blamed[pair.seed] = [len(lines) + place for place in places]
            lines += text
            n = 2 * pair.seed + faulty
            cases.append(
                f"case {n}: return k{n}::launch((k{n}::T*)x, ids, (k{n}::T*)out, {_SIZES});"
            )
    sizes = ", ".join(f"int64_t {name}" for name in _SIZES.split(", "))
    lines.append(
        f"cudaError_t run(int which, const void* x, const int64_t* ids, void* out, {sizes})"
    )
    path.write_text("\n".join([*lines, "{ switch (which) {", *cases, "} abort(); }", ""]))
    return blamed
