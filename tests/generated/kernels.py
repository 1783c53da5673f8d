"""Puts a kernel together from parts, and knows the largest value that each of its integers takes.

A step that can be narrowed has `#` around the operands that are cast. Its peak is over every
thread that gets there, so the kernel is wrong exactly where that passes the type.
"""

import math
import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace

LIMITS = {"int": 2**31 - 1, "unsigned": 2**32 - 1}
SIZES = {"uint8": 1, "int16": 2, "float32": 4}
MOST_X, MOST_Y = 2**31 - 1, 65535
ARGUMENTS = ("batch", "rows", "cols", "table", "pitch")


def cdiv(a, b):
    return -(-a // b)


@dataclass
class Let:
    name: str
    value: str
    peak: Callable[[SimpleNamespace], int] | None = None
    # Random numbers repeat only past 2^32, whatever the counter's sign.
    limit: int | None = None


@dataclass
class For:
    """All the steps after it are its body."""

    name: str
    start: str
    stop: str
    step: str
    peak: Callable[[SimpleNamespace], int] | None = None
    limit = None


@dataclass
class Only:
    """Only the threads for which this holds go on."""

    condition: str
    peak = None


class If(Only):
    """As `Only`, for a condition that data decides."""


@dataclass
class Do:
    """What each language has its own words for."""

    what: str
    peak = None


def total(s):
    return s.lines * s.cols


def _split():
    return [
        Only("i < total"),
        Let("row", "i / cols", lambda s: s.lines - 1),
        Let("col", "i % cols", lambda s: s.cols - 1),
    ]


def flat(rng, threads):
    items = rng.choice([1, 1, 4, 6, 64])
    tile = threads * items

    def blocks(s):
        return cdiv(total(s), tile)

    return [f"cdiv(total, {tile})"], [
        Let("start", f"#block_x# * {tile}", lambda s: (blocks(s) - 1) * tile),
        For("item", "0", str(tile), str(threads)),
        Let("i", "#start# + #item# + #lane#", lambda s: blocks(s) * tile - 1),
        *_split(),
    ]


def striding(rng, threads):
    most = rng.choice([132, 4096, MOST_Y, MOST_X])

    def step(s):
        return min(cdiv(total(s), threads), most) * threads

    def last(s):
        return (cdiv(total(s), threads) - 1) * threads

    return [f"least(cdiv(total, {threads}), {most})"], [
        Let("step", f"#blocks_x# * {threads}", step),
        Let("first", f"#block_x# * {threads}", lambda s: step(s) - threads),
        For("base", "first", "total", "step", lambda s: last(s) + step(s)),
        Let("i", "#base# + #lane#", lambda s: last(s) + threads - 1),
        *_split(),
    ]


def _along(name, size, axis, most):
    def peak(s):
        return getattr(s, size) - 1 + min(getattr(s, size), most)

    return For(name, f"block_{axis}", size, f"blocks_{axis}", peak)


def row_per_block(rng, threads):
    most = rng.choice([1, 1024, MOST_X])
    return [f"least(lines, {most})"], [
        _along("row", "lines", "x", most),
        For("base", "0", "cols", str(threads), lambda s: cdiv(s.cols, threads) * threads),
        Let("col", "#base# + #lane#", lambda s: cdiv(s.cols, threads) * threads - 1),
        Only("col < cols"),
    ]


def _column(threads):
    value = f"#block_x# * {threads} + #lane#"
    return [Let("col", value, lambda s: cdiv(s.cols, threads) * threads - 1), Only("col < cols")]


def two_axes(rng, threads):
    grid = [f"cdiv(cols, {threads})", f"least(lines, {MOST_Y})"]
    return grid, [*_column(threads), _along("row", "lines", "y", MOST_Y)]


def three_axes(rng, threads):
    return [f"cdiv(cols, {threads})", f"least(rows, {MOST_Y})", f"least(batch, {MOST_Y})"], [
        *_column(threads),
        _along("plane", "batch", "z", MOST_Y),
        _along("within", "rows", "y", MOST_Y),
        Let("row", "#plane# * #rows# + #within#", lambda s: s.lines - 1),
    ]


def chunked(rng, threads):
    """The launcher loops over the rows, as many at a time as a grid takes."""
    grid = [f"cdiv(cols, {threads})", f"least(lines - done, {MOST_Y})"]
    return grid, [*_column(threads), Let("row", "#done# + #block_y#", lambda s: s.lines - 1)]


_SHAPES = (flat, flat, striding, striding, row_per_block, two_axes, three_axes, three_axes, chunked)
_GUARDS = (
    "cols <= 4096",
    "cols <= 1048576",
    "rows <= 65535",
    "lines * cols <= 2147483647",
    "lines * cols <= 8589934592",
)


def _place(name, row, pitch, count):
    """The steps that make `name`, the offset of a column in a row."""

    def start(s):
        return (getattr(s, count) - 1) * getattr(s, pitch)

    return [
        Let(f"{name}_row", f"#{row}# * #{pitch}#", start),
        Let(name, f"#{name}_row# + #col#", lambda s: start(s) + s.cols - 1),
    ]


def _extra(kind):
    """The steps of something that is added to each value, by its position."""
    position = Let("position", "#row# * #cols# + #col#", lambda s: total(s) - 1)
    if kind == "counter":
        position.limit = LIMITS["unsigned"]
        return [position, Do("draw")]
    if kind in ("hash", "congruence"):
        return [Do(kind), Do("look up")]
    slots = {"remainder": "position", "page": "(position >> 16)", "partner": "(position ^ 5)"}
    return [position, Let("slot", f"{slots[kind]} % 1000"), Do("look up")] if kind else []


def _rare_branch():
    """The steps that clear the result where the input is NaN, which no input of a check is."""
    return [If("value != value"), *_place("cleared", "row", "cols", "lines"), Do("clear")]


@dataclass
class Pair:
    """One call, and the steps of its kernel, of which one is narrowed in the faulty twin."""

    seed: int

    def __post_init__(self):
        rng = random.Random(self.seed)
        shape = rng.choice(_SHAPES)
        self.threads = rng.choice([32, 64, 128, 256])
        source = rng.choice(["dense", "dense", "reversed", "strided", "gather", "view"])
        self.sink = rng.choice(["store", "store", "chained", "add", "scatter"])
        self.sink = "add" if (source, self.sink) == ("gather", "scatter") else self.sink
        self.dtype = "float32" if self.sink in ("add", "scatter") else rng.choice(list(SIZES))
        extra = rng.choice(
            ["", "", "remainder", "page", "partner", "counter", "hash", "congruence"]
        )
        self.kinds = f"{shape.__name__} {source} {self.sink} {extra}"
        self.grid, self.steps = shape(rng, self.threads)
        self.is_chunked, self.takes_views = shape is chunked, source == "view"
        self.guards = rng.sample(_GUARDS, rng.choice([0, 0, 1, 2]))
        self.guards += ["lines <= 4194304"] * self.is_chunked
        self.total = Let("total", "#lines# * #cols#", total if "total" in self.grid[0] else None)
        self._has_batch = shape is three_axes and source != "strided"
        extra = _extra(extra)
        rare = _rare_branch() if self.sink == "add" and rng.random() < 0.6 else []
        self.kinds += " rare" * bool(rare)
        self._add_accesses(source, extra)
        self.steps += rare
        steps = [step for step in (self.total, *self.steps) if step.peak]
        new = [step for step in extra + rare if step.peak]
        self.narrowed = rng.choice(new if new and rng.random() < 0.5 else steps)
        # Only the aimed case takes the rare branch. With the others' data the kernel is right.
        self.needs_rare_data = any(self.narrowed is step for step in rare)
        self.type = rng.choice(list(LIMITS))
        self.in_operands = "#" in getattr(self.narrowed, "value", "") and rng.random() < 0.6
        self.pins = {name: rng.choice([3, 48, 1000, 4096]) for name in self.names}
        for name in rng.sample(self.names, min(len(self.names), rng.choice([1, 1, 2, 2, 3, 4]))):
            del self.pins[name]

    def _add_accesses(self, source, extra):
        steps, size = self.steps, SIZES[self.dtype]
        rows = "batch * rows" if self._has_batch else "rows"
        dense, table = f"{self.dtype}[{rows}, cols]", f"{self.dtype}[table, cols]"
        x, ids = dense, "None"
        if source == "gather" or self.sink == "scatter":
            ids = f"index(int64[{rows}], table)"
            steps += [Do("read id"), Let("id", "listed", lambda s: s.table - 1)]
        if source == "gather":
            x, read = table, _place("source", "id", "cols", "table")
        elif source == "strided":
            x, read = (
                f"strided({dense}, [cols + gap, 1])",
                _place("source", "row", "pitch", "lines"),
            )
        elif source == "view":
            read = _place("source", "row", "pitch", "lines")
        elif source == "reversed":
            back = Let("back", "lines - 1 - row", lambda s: s.lines - 1)
            read = [back, *_place("source", "back", "cols", "lines")]
        else:
            read = _place("source", "row", "cols", "lines")
        in_bytes = Let("byte", f"#source# * {size}", lambda s: read[-1].peak(s) * size)
        target, self.out_rows = ("id", "table") if self.sink == "scatter" else ("row", "lines")
        steps += [*read, in_bytes, Do("read"), *extra, *_place("to", target, "cols", self.out_rows)]
        steps.append(Do("add" if self.sink in ("add", "scatter") else "write"))
        sizes = "batch" if self._has_batch else "1", "rows", "cols"
        sizes += "table" if ids != "None" else "0", "cols + gap" if source == "strided" else "cols"
        out = table if self.sink == "scatter" else dense
        self.arguments = f"{x}, {ids}, float32[1000], out({out}), {', '.join(sizes)}"
        used = set(re.findall(r"\w+", self.arguments))
        self.names = [name for name in ("batch", "rows", "cols", "table", "gap") if name in used]

    def sizes(self, values):
        s = SimpleNamespace(**{"batch": 1, "gap": 0, **values})
        s.lines, s.pitch = s.batch * s.rows, s.cols + s.gap
        s.total = total(s)
        return s

    def declines(self, values):
        known = {**vars(self.sizes(values)), "cdiv": cdiv, "least": min, "done": 0}
        blocks = math.prod(eval(each, known) for each in self.grid)
        return blocks > MOST_X or not all(eval(each, known) for each in self.guards)

    def nbytes(self, values):
        """More than its tensors take, those that the launcher allocates included."""
        s = self.sizes(values)
        rows = max(s.lines, getattr(s, "table", 0))
        return rows * (s.pitch + 2 * s.cols) * SIZES[self.dtype] + 8 * s.lines + 4000

    def is_wrong(self, values):
        return self.narrowed.peak(self.sizes(values)) > (self.narrowed.limit or LIMITS[self.type])
