"""The slice law: along the extent that grows, f(x)[a:b] == f(x[a:b]), away from the cuts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch

from index64.laws.common import (
    Evaluator,
    Expectation,
    NoLaw,
    Positions,
    TensorsByName,
    at_extent,
    differing,
    inputs_of,
    offsets_of,
    part_of_input,
)
from index64.memory.layouts import boundaries
from index64.model.cases import Case
from index64.model.contents import Bounded, SuitsAnySize
from index64.model.space import dense_strides
from index64.model.tensors import Output

# A slice starts at a multiple of the first of these that leaves it small.
_ALIGNMENTS = (3072, 768, 192, 48, 12, 4, 2, 1)
_ALIGNED_ELEMENTS = 4096
_LEARNING_LEEWAY = 0.125
# In alignments. With no common factor, no longer period of position can hide behind them.
_SHIFTS = (1, 2)


@dataclass(frozen=True)
class _Rule:
    """Says how one output follows the slice law."""

    # By axis, how much longer it is after each alignment.
    growth: tuple[int, ...]
    # By axis, how much of a slice feels that it was cut at its start, and at its end.
    before: tuple[int, ...]
    after: tuple[int, ...]


def _grown(small: Sequence[int], large: Sequence[int]) -> tuple[int, ...]:
    if len(small) != len(large):
        raise NoLaw("the rank of a tensor changes with the size")
    return tuple(after - before for before, after in zip(small, large, strict=True))


class SliceLaw:
    """The law of one family of sizes. A window is a slice, `step` alignments from the start."""

    def __init__(self, case: Case, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        per_unit = max(spec.numel for spec in case.specs.values()) / max(case.present_extent, 1)
        self.alignment = next((a for a in _ALIGNMENTS if a * per_unit <= _ALIGNED_ELEMENTS), 1)
        self._shortest = min(8, 2**13 // max(1, int(per_unit)))
        self._rules: dict[str, _Rule] = {}
        # A tensor with one element for each block of another is cut only between two blocks.
        while not self._cuts_all_alike(case):
            self.alignment *= 2
            if self.alignment * per_unit > evaluator.most:
                raise NoLaw("no small slice cuts all of its tensors at the same place")

    @property
    def _least(self) -> int:
        return max(2 * self.alignment, self._shortest)

    def _cuts_all_alike(self, case: Case) -> bool:
        """Tells whether each alignment adds the same to a tensor, all the way up to its size."""
        small, steps = self.small(case), self._steps(case)
        longer = at_extent(case, small.present_extent + self.alignment)
        return all(
            _grown(spec.shape, case.specs[name].shape)
            == tuple(steps * each for each in _grown(spec.shape, longer.specs[name].shape))
            for name, spec in small.specs.items()
            if name in case.specs and name in longer.specs
        )

    def small(self, case: Case) -> Case:
        extent = self._least + (case.present_extent - self._least) % self.alignment
        if extent >= case.present_extent:
            raise NoLaw("it is a small size itself")
        return at_extent(case, extent)

    def family(self, case: Case) -> object:
        view = case.aim and case.aim.view
        return (
            case.origin,
            case.dtype,
            at_extent(case, self._least).describe(),
            view,
            self.alignment,
        )

    def _steps(self, case: Case) -> int:
        return (case.present_extent - self.small(case).present_extent) // self.alignment

    def _window(self, case: Case, step: int, moved: int = 0) -> TensorsByName:
        """Returns what the small case makes of one slice of the large case's inputs."""
        small, steps, inputs = self.small(case), self._steps(case), {}
        for name, spec in inputs_of(case).items():
            little = inputs_of(small).get(name)
            if little is None:
                raise NoLaw("its inputs change with the size")
            growth = _grown(little.shape, spec.shape)
            if callable(spec.values) and not _suits(
                spec.values, little.values, any(growth), self._evaluator
            ):
                raise NoLaw(f"a slice of {name} need not suit a smaller size")
            starts = [each * step // steps for each in growth]
            axes = [torch.arange(at, at + n) for at, n in zip(starts, little.shape, strict=True)]
            inputs[name] = part_of_input(case, name, axes, moved if any(growth) else 0)
        return self._evaluator.evaluate(small, inputs)

    def learn(self, case: Case) -> None:
        steps = _SHIFTS[-1] + 1
        medium = at_extent(case, self.small(case).present_extent + steps * self.alignment)
        if max(spec.numel for spec in medium.specs.values()) > self._evaluator.most:
            raise NoLaw("even a slice of it is large")
        whole = {
            name: [torch.arange(n) for n in spec.shape] for name, spec in inputs_of(medium).items()
        }
        inputs = {name: part_of_input(medium, name, axes) for name, axes in whole.items()}
        outputs = self._evaluator.evaluate(medium, inputs)
        windows = {step: self._window(medium, step) for step in (0, *_SHIFTS, steps)}
        for name, output in outputs.items():
            if rule := _rule_for(
                output, {s: each[name] for s, each in windows.items() if name in each}
            ):
                self._rules[name] = rule
        if not self._rules:
            again = self._evaluator.evaluate(medium, inputs)
            if any(differing(again[name], each).any() for name, each in outputs.items()):
                raise NoLaw("it is not repeatable")
            raise NoLaw("a slice of its result is not its result for that slice")
        self._shapes = {name: tuple(windows[0][name].shape) for name in self._rules}
        self._learnt_at = self.small(medium).present_extent

    def expectations(
        self, case: Case, wanted: Callable[[str, Positions], bool]
    ) -> Iterator[Expectation]:
        """Yields what the law expects at both ends, and at each boundary of a tensor."""
        steps, small = self._steps(case), self.small(case)
        # The shapes are exact once a window has run. These serve to say whether one is wanted.
        longer = (small.present_extent - self._learnt_at) / self.alignment
        shapes = {
            name: [
                round(n + each * longer)
                for n, each in zip(shape, self._rules[name].growth, strict=True)
            ]
            for name, shape in self._shapes.items()
        }
        sizes = [self._whole_shape(name, shape, steps) for name, shape in shapes.items()]
        specs = [*case.specs.values(), *(Output(torch.uint8, shape) for shape in sizes)]
        places = {mark / spec.span for spec in specs for mark in boundaries(spec)}
        half = small.present_extent // 2
        marks = {int(place * case.present_extent - half) // self.alignment for place in places}
        for step in sorted({0, steps} | {min(max(mark, 0), steps) for mark in marks}):
            if any(wanted(n, self._core(n, shape, step, steps)[1]) for n, shape in shapes.items()):
                yield from self.at(case, step)

    def _whole_shape(self, name: str, shape: Sequence[int], steps: int) -> tuple[int, ...]:
        return tuple(
            n + each * steps for n, each in zip(shape, self._rules[name].growth, strict=True)
        )

    def _core(
        self, name: str, shape: Sequence[int], step: int, steps: int
    ) -> tuple[tuple[slice, ...], Positions]:
        """Returns the part of a window that does not feel its edges, and where that lies in the
        whole.
        """
        rule = self._rules[name]
        edges = zip(shape, rule.before, rule.after, strict=True)
        box = tuple(
            slice(before * (step > 0), n - after * (step < steps)) for n, before, after in edges
        )
        axes = [
            torch.arange(part.start, max(part.start, part.stop)) + each * step
            for part, each in zip(box, rule.growth, strict=True)
        ]
        strides = dense_strides(self._whole_shape(name, shape, steps))
        return box, offsets_of(axes, strides).reshape(-1).numpy()

    def at(self, case: Case, step: int, moved: int = 0) -> Iterator[Expectation]:
        """Yields what one slice should give.

        With `moved`, the inputs that grow are read that many elements away.
        """
        steps = self._steps(case)
        for name, values in self._window(case, step, moved).items():
            if name in self._rules:
                box, positions = self._core(name, values.shape, step, steps)
                shape = self._whole_shape(name, values.shape, steps)
                law = "for the same slice at a small size"
                end = self.small(case).present_extent + step * self.alignment
                yield Expectation(name, shape, positions, values[box].reshape(-1), law, step, end)


def _suits(values: object, smaller: object, grows: bool, evaluator: Evaluator) -> bool:
    """Tells whether a function's values, such as lengths or indices, are right at another
    size too.
    """
    if isinstance(values, Bounded):
        return isinstance(smaller, Bounded) and values.bound == smaller.bound
    is_harmless = evaluator.is_safe or not grows or isinstance(values, SuitsAnySize)
    return values == smaller and is_harmless


def _rule_for(whole: torch.Tensor, windows: dict[int, torch.Tensor]) -> _Rule | None:
    steps = max(windows, default=0)
    if not steps or not whole.numel() or any(each.ndim != whole.ndim for each in windows.values()):
        return None
    shape, total = windows[steps].shape, _grown(windows[steps].shape, whole.shape)
    if not any(total) or any(each % steps or each < 0 for each in total):
        return None
    growth = tuple(each // steps for each in total)
    wrong = {}
    for step, window in windows.items():
        box = tuple(slice(g * step, g * step + n) for g, n in zip(growth, shape, strict=True))
        wrong[step] = differing(window.contiguous(), whole[box].contiguous(), _LEARNING_LEEWAY)
    before, after = [0] * whole.ndim, [0] * whole.ndim
    for axis in (axis for axis, each in enumerate(growth) if each):
        length = shape[axis]
        for found in wrong.values():
            places = (
                found.transpose(axis, 0).reshape(length, -1).any(1).nonzero().flatten().tolist()
            )
            before[axis] = max([before[axis], *(at + 1 for at in places if 2 * at < length)])
            after[axis] = max([after[axis], *(length - at for at in places if 2 * at >= length)])
        # An element near the cut may agree by chance, so each margin is doubled.
        before[axis], after[axis] = 2 * before[axis], 2 * after[axis]
        if 2 * (before[axis] + after[axis]) > length:
            return None
        # Its true start and end are no cuts: there a window must agree right up to the edge.
        first, last = (wrong[step].transpose(axis, 0) for step in (0, steps))
        if first[: length - after[axis]].any() or last[before[axis] :].any():
            return None
    return _Rule(growth, tuple(before), tuple(after))
