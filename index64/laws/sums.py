"""The sum law: each period of the inputs adds the same to a result that does not grow with them.

So it is for a sum or a count, and for a maximum, to which a period adds nothing.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from index64.laws.common import Evaluator, Expectation, NoLaw, at_extent, inputs_of
from index64.memory import patterns
from index64.model.cases import Case
from index64.model.tensors import drawn_values

# With constant data any step is a period. This one is a whole number of most tiles.
_STEP_ELEMENTS = 3 * 2**14
_PERIODS = (1, 2, 3)


def _step(case: Case) -> int:
    """Returns the extent over which every input that grows comes round to the same values."""
    extent, step = case.present_extent, 1
    smaller = at_extent(case, extent // 2)
    for name, spec in inputs_of(case).items():
        if spec.shape != smaller.specs[name].shape:
            is_periodic = spec.period and spec.values == inputs_of(smaller)[name].values
            if not (drawn_values(spec) or is_periodic):
                raise NoLaw(f"a part of {name} need not suit a smaller size")
            per_unit = max(
                1, round((spec.span - smaller.specs[name].span) / (extent - extent // 2))
            )
            is_constant = case.constant is not None and drawn_values(spec)
            period = _STEP_ELEMENTS if is_constant else patterns.period_of(spec) or 1
            step = math.lcm(step, period // math.gcd(period, per_unit))
    return step


def _start_of_input(case: Case, small: Case, name: str) -> torch.Tensor:
    spec = inputs_of(small)[name]
    storage = torch.empty(spec.span, dtype=spec.dtype)
    patterns.tile(storage, patterns.one_period(inputs_of(case)[name], list(case.specs).index(name)))
    return patterns.shaped(storage, spec)


def _lines(case: Case, evaluator: Evaluator) -> Iterator[tuple[Expectation, int]]:
    """Yields the value of each output that goes up by the same at each period, with its largest
    rise.
    """
    step = _step(case)
    periods, rest = divmod(case.present_extent, step)
    smalls = [at_extent(case, rest + count * step) for count in _PERIODS]
    if periods <= _PERIODS[-1] or smalls[-1].max_offset > evaluator.most:
        raise NoLaw("a few periods of its inputs are not much less than all of them")
    results = [
        evaluator.evaluate(
            each, {name: _start_of_input(case, each, name) for name in inputs_of(case)}
        )
        for each in smalls
    ]
    for name, first in results[0].items():
        is_alike = all(each[name].shape == first.shape for each in results)
        if not (is_alike and first.numel()) or first.is_complex():
            continue
        one, two, three = (each[name].reshape(-1).double() for each in results)
        rise = two - one
        # A sum of floats is rounded, and far more so at a large size. A maximum is not.
        is_exact = not first.is_floating_point() or (case.constant is None and not rise.any())
        if is_exact and torch.equal(three - two, rise) and torch.equal(one, one.round()):
            values = one.long() + rise.long() * (periods - _PERIODS[0])
            law = "by what each period of the input adds at small sizes"
            wanted = values.to(first.dtype) if first.is_floating_point() else values
            shape, positions = tuple(first.shape), np.arange(first.numel())
            yield Expectation(name, shape, positions, wanted, law), int(rise.abs().max())


def sum_expectations(case: Case, evaluator: Evaluator) -> list[Expectation]:
    return [expectation for expectation, _ in _lines(case, evaluator)]


def counting_constant(case: Case, evaluator: Evaluator, constants: tuple[int, ...]) -> int | None:
    """Returns the first constant that makes some result grow, so that it passes every limit on the
    way.
    """
    for constant in constants:
        if any(rise for _, rise in _lines(replace(case, constant=constant), evaluator)):
            return constant
    return None
