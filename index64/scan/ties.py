"""Guesses which sizes of a call follow one that grows, and how."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from index64.model.expressions import cdiv
from index64.scan.draft import GRID, SEGMENTS, Draft, Formula, Slot
from index64.scan.evidence import Evidence

Series = tuple[int, ...]
# So few may be a length's number of blocks by chance, as a batch of 4 is of a length of 64.
_FEW_BLOCKS = 8


class Tie(NamedTuple):
    slot: Slot
    formula: Formula
    is_likely: bool


def _products(draft: Draft, evidence: Evidence, series: Series) -> set[Series]:
    """Returns the counts and strides that have such an axis as a factor."""
    found = set()
    for leaf, tensor in draft.tensors.items():
        axes = [evidence.series(Slot(leaf, axis)) for axis in range(len(tensor.shape))]
        for count in range(1, len(axes) + 1):
            for factors in (each for each in combinations(axes, count) if series in each):
                found.add(tuple(map(math.prod, zip(*factors, strict=True))))
    return found


def _scaled(
    draft: Draft, evidence: Evidence, seed: Slot, series: Series, name: str
) -> Iterator[Tie]:
    value, varies = series[0], len(set(series)) > 1
    products, taken = _products(draft, evidence, series), {seed.leaf}
    axes = [each for each in draft.sizes if each.leaf == seed.leaf]
    is_square, has_number = sum(evidence.series(each) == series for each in axes) > 1, False
    for slot, size in draft.sizes.items():
        old, own, is_number = draft.formula(slot), evidence.series(slot), slot.axis is None
        is_given = slot.leaf in draft.contents and draft.contents[slot.leaf].kind == "tensor"
        if slot == seed or old.addend or old.dividend or size <= 0 or is_given:
            continue
        scaled = Formula(old.factor // value, (*old.names, name))
        may_follow = slot.leaf not in taken and not evidence.is_weight(slot.leaf)
        may_follow |= evidence.is_weight(seed.leaf) and slot.leaf not in taken
        if own == tuple(each + 1 for each in series) and old.is_constant:
            is_offsets = slot.leaf in draft.contents and draft.contents[slot.leaf].kind == "offsets"
            yield Tie(slot, Formula(1, (name,), 1), varies or is_offsets)
        elif old.factor % value:
            continue
        elif own == series:
            is_likely = may_follow and (value > 1 or varies or slot.axis in (0, seed.axis))
            yield Tie(slot, scaled, is_likely and not (is_square and is_number and has_number))
            taken |= {slot.leaf} if is_likely else set()
            has_number |= is_number
        elif own in products:
            yield Tie(slot, scaled, may_follow and value > 1 and (varies or not slot.axis))
        elif (varies or is_number or size <= 4 * value) and all(
            a * value == b * size for a, b in zip(own, series, strict=True)
        ):
            yield Tie(slot, scaled, varies and may_follow)


def _divisors(draft: Draft, evidence: Evidence) -> list[Series]:
    """Lists what may be a block's size in each call, the likeliest first."""
    slots = [each for each in draft.sizes if draft.formula(each).is_constant]
    named = [each for each in slots if "block" in draft.leaves[each.leaf].name.lower()]
    others = sorted(slots, key=lambda each: each.axis is not None)
    powers = [(2**n,) * evidence.count for n in range(1, 13)]
    found = [*map(evidence.series, named), *powers, *map(evidence.series, others)]
    return [each for each in dict.fromkeys(found) if each[0] > 1 and min(each) > 0]


def _is_block_size(series: Series) -> bool:
    return all(each > 1 and each & (each - 1) == 0 for each in series)


def _divided(draft: Draft, evidence: Evidence, ties: list[Tie]) -> Iterator[Tie]:
    """Yields the ties of grids, and of buffers that have a place for each block."""
    divisors, tied = _divisors(draft, evidence), {each.slot for each in ties if each.is_likely}
    for slot in (
        each for each in draft.sizes if each not in tied and draft.formula(each).is_constant
    ):
        own, is_grid = evidence.series(slot), draft.leaves[slot.leaf].name == GRID
        found = (
            Formula(divisor[0], dividend=tie.slot)
            for divisor in divisors
            # Of 219 chunks of 128, it is the 219 that follows the length.
            if _is_block_size(divisor) or not _is_block_size(own)
            for tie in ties
            if tie.is_likely and draft.leaves[tie.slot.leaf].name != GRID
            if own == tuple(map(cdiv, evidence.series(tie.slot), divisor))
        )
        if (max(own) > 1 or is_grid) and (formula := next(found, None)):
            is_first = is_grid and draft.leaves[slot.leaf - 1].name != GRID
            is_plain = own[0] > 1 and (is_grid or not _is_block_size(own))
            yield Tie(slot, formula, len(set(own)) > 1 or is_first or is_plain)


def _multiplied(draft: Draft, evidence: Evidence, ties: list[Tie]) -> Iterator[Tie]:
    """Yields the ties of lengths, where the size that grows is their number of blocks."""
    seed, tied = ties[0], {each.slot for each in ties}
    blocks = evidence.series(seed.slot)
    divisors = list(filter(_is_block_size, _divisors(draft, evidence)))
    for slot in (e for e in draft.sizes if e not in tied and draft.formula(e).is_constant):
        own = evidence.series(slot)
        found = (each for each in divisors if tuple(map(cdiv, own, each)) == blocks)
        if blocks[0] > _FEW_BLOCKS and not _is_block_size(own) and (size := next(found, None)):
            yield Tie(slot, Formula(size[0], seed.formula.names), len(set(blocks)) > 1)


def longest_segments(draft: Draft, evidence: Evidence, leaf: int) -> Iterator[Slot]:
    """Yields the sizes that hold an input's longest segment, as `max_seqlen` or a padding does.

    One of our segments has nearly all of the total, so these must be as large as the total.
    """
    total = draft.contents[leaf].bound
    assert total
    longest = tuple(
        max(each.longest_step or 0, size - (each.extremes or (0, 0))[1])
        for each, size in zip(evidence.tensors(leaf), evidence.series(total), strict=False)
    )
    for slot, size in draft.sizes.items():
        is_number, is_equal = slot.axis is None, evidence.series(slot) == longest
        is_named = is_number and "max" in draft.leaves[slot.leaf].name.lower()
        is_padding = slot.axis == 1 and draft.contents[leaf].kind == "starts"
        if size >= longest[0] and (is_named or (is_equal and (is_number or is_padding))):
            yield slot


def _of_segments(draft: Draft, evidence: Evidence, ties: list[Tie]) -> Iterator[Tie]:
    for leaf, contents in draft.contents.items():
        for tie in (e for e in ties if contents.kind in SEGMENTS and e.slot == contents.bound):
            yield from (Tie(e, tie.formula, True) for e in longest_segments(draft, evidence, leaf))


def addends(draft: Draft, evidence: Evidence, seed: Slot) -> list[int]:
    """Lists by how much the seed may exceed the size that users choose, the likeliest first.

    The logits of a sequence have a place more than its labels, as offsets have for segments.
    """
    if (contents := draft.contents.get(seed.leaf)) and contents.kind == "offsets":
        return [1]
    one_less = tuple(each - 1 for each in evidence.series(seed))
    others = (evidence.series(each) for each in draft.sizes if draft.formula(each).is_constant)
    if min(one_less) < 1 or one_less not in others:
        return [0]
    # With one size to go by, it may well be chance.
    return [1, 0] if len(set(one_less)) > 1 else [0, 1]


def ties_of(
    draft: Draft, evidence: Evidence, seed: Slot, name: str, addend: int
) -> tuple[int, list[Tie]]:
    """Returns the name's recorded value, and the ties, of which the first is the seed's own."""
    series = tuple(each - addend for each in evidence.series(seed))
    ties = [Tie(seed, Formula(1, (name,), addend), True)]
    ties += _scaled(draft, evidence, seed, series, name)
    ties += [*_of_segments(draft, evidence, ties), *_divided(draft, evidence, ties)]
    ties += [] if addend else [*_multiplied(draft, evidence, ties)]
    return series[0], ties
