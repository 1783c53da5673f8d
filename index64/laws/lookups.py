"""The lookup law: f(table, ids) == f(table[ids], arange(n)), and its mirror for a scatter."""

from collections.abc import Iterator

import torch

from index64.laws.common import (
    Evaluator,
    Expectation,
    NoLaw,
    at_extent,
    differing,
    inputs_of,
    offsets_of,
    part_of_input,
)
from index64.model.cases import Case
from index64.model.contents import Positions
from index64.model.space import dense_strides

_MOST_IDS = 4096
_LAW = "for the same rows in a small table"


def _bound(case: Case, name: str) -> int | None:
    values = inputs_of(case)[name].values
    return values.bound if isinstance(values, Positions) else None


def _with_rows(case: Case, ids: str, rows: int) -> Case:
    """Returns the case with a table of about this many rows, and no fewer."""
    extent = -(-rows * case.present_extent // (_bound(case, ids) or 1))
    return next(
        (c for n in range(3) if (_bound(c := at_extent(case, extent + n), ids) or 0) >= rows), case
    )


def _gathered(case: Case, ids: str, evaluator: Evaluator) -> Iterator[Expectation]:
    """Yields what a table of just the rows that are used makes of them."""
    inputs = inputs_of(case)
    whole = {
        name: [torch.arange(n) for n in spec.shape] for name, spec in inputs.items() if name == ids
    }
    used, ranks = torch.unique(part_of_input(case, ids, whole[ids]).long(), return_inverse=True)
    small = _with_rows(case, ids, len(used) + 1)
    rows, bound = _bound(small, ids) or 0, _bound(case, ids) or 0
    if rows >= bound or max(spec.numel for spec in small.specs.values()) > evaluator.most:
        raise NoLaw("even the rows that it looks up are large")

    def axes_of(little: tuple[int, ...], large: tuple[int, ...], count: int) -> list[torch.Tensor]:
        """Returns the places on each axis that the used rows take up.

        Along a table's axis, a row may be several elements long.
        """
        axes = []
        for few, many in zip(little, large, strict=True):
            if few != many and (few * bound != many * rows or few % rows):
                raise NoLaw("a tensor grows with the table, but not row for row")
            row, chosen = torch.arange(few // rows), used[torch.arange(count) % len(used)]
            axes.append(
                torch.arange(few) if few == many else (chosen[:, None] * len(row) + row).flatten()
            )
        return axes

    given = {ids: ranks.to(inputs[ids].dtype)}
    for name, spec in inputs.items():
        if name != ids:
            if callable(spec.values) and spec.values != inputs_of(small)[name].values:
                raise NoLaw(f"{name} changes with the table")
            shapes = tuple(small.specs[name].shape), tuple(spec.shape)
            given[name] = part_of_input(case, name, axes_of(*shapes, rows))
    for name, values in evaluator.evaluate(small, given).items():
        declared, little = case.specs.get(name), tuple(values.shape)
        shape = (
            tuple(declared.shape) if declared else tuple(bound if n == rows else n for n in little)
        )
        axes = axes_of(little, shape, len(used))
        positions = offsets_of(axes, dense_strides(shape)).reshape(-1).numpy()
        box = tuple(slice(len(axis)) for axis in axes)
        yield Expectation(name, shape, positions, values[box].reshape(-1), _LAW)


def lookup_expectations(case: Case, evaluator: Evaluator) -> list[Expectation]:
    smaller = at_extent(case, case.present_extent // 2)
    moving = [name for name in inputs_of(case) if _bound(case, name) != _bound(smaller, name)]
    if len(moving) != 1:
        return []
    ids = moving[0]
    count = case.specs[ids].numel
    if count != smaller.specs[ids].numel or count > _MOST_IDS:
        return []
    medium = _with_rows(case, ids, 4 * count + 16)
    if max(spec.numel for spec in medium.specs.values()) > 4 * evaluator.most:
        raise NoLaw("even the rows that it looks up are large")
    whole = {
        name: [torch.arange(n) for n in spec.shape] for name, spec in inputs_of(medium).items()
    }
    outputs = evaluator.evaluate(
        medium, {n: part_of_input(medium, n, axes) for n, axes in whole.items()}
    )
    holding = {
        each.name
        for each in _gathered(medium, ids, evaluator)
        if tuple(outputs[each.name].shape) == each.shape
        and not differing(outputs[each.name].reshape(-1)[each.positions], each.values, 0.125).any()
    }
    if not holding:
        raise NoLaw("its result depends on where in the table a row is")
    return [each for each in _gathered(case, ids, evaluator) if each.name in holding]
