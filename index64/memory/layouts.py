"""Which memory of a case is real in each launch, and how much that comes to. Pure arithmetic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from index64.memory.patterns import GRANULE, fold_unit
from index64.model.tensors import InOut, Input, Output, TensorSpec

# From start to stop, in bytes unless said otherwise.
Span = tuple[int, int]

MAX_SHARDS = 256
STEPS_IN_A_WINDOW = 4
_USUAL_PERIOD = 5 * GRANULE
_MAX_MAPPINGS = 1024
_SINK_UNIT = 4 * GRANULE
_COMPARISON_BYTES = 128 * 2**20
_BYTES_PER_PAGE_TABLE_BYTE = 512


@dataclass(frozen=True)
class Layout:
    """The memory behind one tensor: real spans, and spans folded onto one tile."""

    real: tuple[Span, ...]
    folded: tuple[Span, ...] = ()
    tile: int = 0
    # The elements that are compared after the launch.
    compared: tuple[Span, ...] = ()
    # If set, the first real span moves towards the last by so much at a time.
    step: int = 0

    @property
    def nbytes(self) -> int:
        return sum(stop - start for start, stop in self.real) + (self.tile if self.folded else 0)


# One launch: the layout of each tensor.
Shard = Mapping[str, Layout]


def is_output(spec: TensorSpec) -> bool:
    return isinstance(spec, Output | InOut)


def is_returned(spec: TensorSpec) -> bool:
    return isinstance(spec, Output) and spec.returned


def boundaries(spec: TensorSpec) -> list[int]:
    """Returns the elements at which an offset in bytes, elements or 16-byte vectors needs another
    bit.
    """
    size = spec.dtype.itemsize
    marks = {limit * unit // size for limit in (2**31, 2**32) for unit in (1, size, 16)}
    return sorted(mark for mark in marks if mark < spec.span)


def _round_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def _around(nbytes: int, windows: Sequence[Span], unit: int, compared: Sequence[Span]) -> Layout:
    """Folds whatever lies between the windows, in whole tiles. The remainders are real."""
    tile = _round_up(max(1, -(-nbytes // _MAX_MAPPINGS)), unit)
    real: list[Span] = []
    folded: list[Span] = []
    done = 0
    for start, stop in [*sorted(windows), (nbytes, nbytes)]:
        gap_end = done + max(0, start - done) // tile * tile
        if gap_end > done:
            folded.append((done, gap_end))
        if min(stop, nbytes) > gap_end:
            real.append((gap_end, min(stop, nbytes)))
        done = max(gap_end, stop)
    return Layout(tuple(real), tuple(folded), tile, tuple(compared))


def _whole(spec: TensorSpec, compared: Sequence[Span]) -> Layout:
    return Layout(((0, spec.nbytes),) if spec.nbytes else (), compared=tuple(compared))


def _sparing(spec: TensorSpec, compared: Sequence[Span]) -> Layout:
    """Returns the least memory with which these elements of the tensor can be compared."""
    if is_returned(spec):
        return _whole(spec, compared)
    if is_output(spec):
        size = spec.dtype.itemsize
        windows = [
            (start * size // GRANULE * GRANULE, _round_up(stop * size, GRANULE))
            for start, stop in compared
        ]
        return _around(spec.nbytes, windows, _SINK_UNIT, compared)
    unit = fold_unit(spec) if isinstance(spec, Input) else None
    return _whole(spec, ()) if unit is None else _around(spec.nbytes, (), unit, ())


def full(specs: Mapping[str, TensorSpec]) -> Shard:
    return {
        name: _whole(spec, [(0, spec.numel)] if is_output(spec) else ())
        for name, spec in specs.items()
    }


def shard(specs: Mapping[str, TensorSpec], index: int, count: int) -> Shard:
    """Returns one of `count` launches, which between them compare each element once."""

    def share(spec: TensorSpec) -> list[Span]:
        start, stop = spec.numel * index // count, spec.numel * (index + 1) // count
        return [(start, stop)] if is_output(spec) and start < stop else []

    return {name: _sparing(spec, share(spec)) for name, spec in specs.items()}


def sliding(specs: Mapping[str, TensorSpec], count: int) -> Shard | None:
    """Returns the layout of one launch in the memory of one of `count` shards, if poison shows how
    far it has come.
    """

    def layout(spec: TensorSpec) -> Layout:
        if not is_output(spec):
            return _sparing(spec, ())
        step = max(1, spec.nbytes // (count * STEPS_IN_A_WINDOW * GRANULE)) * GRANULE
        window, tail = STEPS_IN_A_WINDOW * step, (spec.nbytes - 1) // GRANULE * GRANULE
        if is_returned(spec) or tail <= window:
            return _whole(spec, [(0, spec.numel)])
        return Layout(((0, window), (tail, spec.nbytes)), step=step)

    found = {name: layout(spec) for name, spec in specs.items()}
    moving = [specs[name] for name, each in found.items() if each.step]
    return found if moving and all(isinstance(spec, Output) for spec in moving) else None


def probe(specs: Mapping[str, TensorSpec]) -> Shard:
    """Returns the layout of one launch, with windows at each boundary and at both ends."""

    def windows(spec: TensorSpec) -> list[Span]:
        reach = GRANULE // 2 // spec.dtype.itemsize
        spans: list[Span] = []
        for mark in [0, *boundaries(spec), spec.numel] if is_output(spec) else []:
            start = max(mark - reach, spans[-1][1] if spans else 0)
            spans.append((start, min(mark + reach, spec.numel)))
        return [(start, stop) for start, stop in spans if start < stop]

    return {name: _sparing(spec, windows(spec)) for name, spec in specs.items()}


def _golden_copy(spec: TensorSpec) -> int:
    """Returns the bytes of the golden's own copy of an input.

    Those of the usual period count under comparing.
    """
    if not isinstance(spec, Input):
        return 0
    unit = fold_unit(spec)
    if unit is None or _USUAL_PERIOD < spec.nbytes <= unit:
        return spec.nbytes
    # A long period is laid out once, and then written to the file that is mapped.
    return 2 * unit if _USUAL_PERIOD < unit < spec.nbytes else 0


def memory_needed(specs: Mapping[str, TensorSpec], layouts: Shard) -> int:
    nominal = sum(spec.nbytes for spec in specs.values())
    folded = sum(stop - start for layout in layouts.values() for start, stop in layout.folded)
    return (
        sum(layout.nbytes for layout in layouts.values())
        + sum(map(_golden_copy, specs.values()))
        + folded // _BYTES_PER_PAGE_TABLE_BYTE
        + min(8 * nominal, _COMPARISON_BYTES)
    )


def fewest_shards(specs: Mapping[str, TensorSpec], budget: int, at_least: int = 1) -> list[Shard]:
    """Returns the fewest shards that each fit the budget or, if none do, those that come
    closest.
    """
    windowed = sum(s.nbytes for s in specs.values() if is_output(s) and not is_returned(s))
    most = max(1, min(MAX_SHARDS, windowed // GRANULE))
    count = min(most, max(at_least, windowed // max(budget, 1)))
    while True:
        shards = [shard(specs, index, count) for index in range(count)]
        if count == most or all(memory_needed(specs, each) <= budget for each in shards):
            return shards
        count = min(most, count + 1 + count // 16)
