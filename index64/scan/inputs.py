"""Finds out which integer inputs are offsets, lengths or indices, and into what."""

from collections.abc import Iterator
from dataclasses import replace

from index64.model.noted import NotedTensor
from index64.scan.draft import GRID, SEGMENTS, Contents, Draft, Formula, Slot
from index64.scan.evidence import Evidence
from index64.scan.ties import longest_segments
from index64.scan.trials import Survey, Trials

_MAY_INDEX = ("int16", "int32", "int64", "uint16", "uint32", "uint64")
_MOST_BOUNDS = 5
# Exact in any float.
_FAR_ROW = 256
# As shares of a tensor. Row 0 lies in the first half of any tensor that has two rows.
_FIRST_HALF, _CLEARLY_FURTHER = 0.5, 0.01


def _slots(draft: Draft, leaf: int) -> Iterator[Slot]:
    return (e for e in draft.sizes if e.leaf != leaf and draft.leaves[e.leaf].name != GRID)


def _as_offsets(draft: Draft, evidence: Evidence, leaf: int) -> Contents | None:
    tensors = evidence.tensors(leaf)
    if all(each.longest_step for each in tensors):
        totals = tuple(each.extremes and each.extremes[1] for each in tensors)
        found = [each for each in _slots(draft, leaf) if evidence.series(each) == totals]
        if found:
            return Contents("offsets", bound=min(found, key=lambda each: each.axis != 0))
    return None


def _with_starts(draft: Draft, evidence: Evidence, leaf: int) -> Draft:
    """Guesses that an ascending input has the starts of segments, whose total is another size."""
    if not all((each.longest_step or 0) > 1 for each in evidence.tensors(leaf)):
        return draft
    lasts = [each.extremes[1] if each.extremes else 0 for each in evidence.tensors(leaf)]

    def least_room(slot: Slot) -> int:
        return min(size - last for size, last in zip(evidence.series(slot), lasts, strict=False))

    totals = [each for each in _slots(draft, leaf) if least_room(each) > 0]
    if not totals:
        return draft
    total = min(totals, key=lambda each: (least_room(each), each.axis != 0))
    draft = draft.holding(leaf, Contents("starts", bound=total))
    longest = dict.fromkeys(longest_segments(draft, evidence, leaf), Formula(draft.sizes[total]))
    return replace(draft, formulas={**draft.formulas, **longest})


def _as_recorded(tensor: NotedTensor) -> Contents:
    low, high = tensor.extremes or (0, 0)
    return Contents("full", (low,)) if low == high else Contents("uniform", (low, high))


def _as_column(draft: Draft, evidence: Evidence, leaf: int) -> Contents | None:
    """Guesses that its first column, or its last, numbers the rows of an argument or a result."""
    width = len(draft.tensors[leaf].column_highs)
    found: list[tuple[tuple[bool, int, bool], Contents]] = []
    for column in (0, width - 1) if width else ():
        highs = [each.column_highs[column:][:1] for each in evidence.tensors(leaf)]
        for slot in (each for each in _slots(draft, leaf) if not each.axis):
            rooms = [
                size - high[0] if high and high[0] is not None else 0
                for size, high in zip(evidence.series(slot), highs, strict=False)
            ]
            if min(rooms) > 0:
                order = column > 0, max(rooms), slot.axis is None
                found.append((order, Contents("index", (column,), slot)))
    return min(found, key=lambda each: each[0])[1] if found else None


def _with_columns(draft: Draft, evidence: Evidence) -> Draft:
    for leaf in draft.tensors:
        if contents := _as_column(draft, evidence, leaf):
            draft = draft.holding(leaf, contents)
    return draft


def first_guesses(draft: Draft, evidence: Evidence) -> Iterator[Draft]:
    """Yields guesses at what the inputs hold.

    Each is closer to the recorded data, and so less general.
    """
    for leaf, tensor in draft.tensors.items():
        if tensor.dtype in _MAY_INDEX:
            draft = draft.holding(leaf, _as_offsets(draft, evidence, leaf) or _as_recorded(tensor))
    for leaf in (at for at, each in draft.contents.items() if each.kind != "offsets"):
        # A size that equals the longest segment in every call is a sure sign.
        if (guess := _with_starts(draft, evidence, leaf)).formulas:
            yield guess
    yield draft
    for leaf, tensor in draft.tensors.items():
        if leaf not in draft.contents and tensor.extremes:
            draft = draft.holding(leaf, _as_recorded(tensor))
    yield draft
    yield _with_columns(draft, evidence)
    for leaf in (at for at, each in draft.contents.items() if each.kind != "offsets"):
        yield _with_starts(draft, evidence, leaf)
    for leaf, tensor in draft.tensors.items():
        if tensor.values and not tensor.strides and draft.contents[leaf].kind != "offsets":
            draft = draft.holding(leaf, Contents("tensor", tensor.values))
    yield draft


def _moved(draft: Draft, one: Survey, other: Survey) -> set[int]:
    pairs = zip(draft.tensors, one.footprints, other.footprints, strict=False)
    return {leaf for leaf, a, b in pairs if a.digest != b.digest}


def _as_index(draft: Draft, evidence: Evidence, leaf: int, trials: Trials) -> Contents | None:
    """Returns the input as indices or lengths, or None if it steers no access or no size
    bounds it.
    """
    tensor, name = draft.tensors[leaf], draft.leaves[leaf].name.lower()
    low, high = tensor.extremes or (0, 0)

    def tried(contents: Contents) -> Survey:
        return trials.survey(draft.holding(leaf, contents).at())

    beyond = min(
        2 * max(high, *draft.sizes.values()) + 1, 2**15 - 1 if "16" in tensor.dtype else 2**30
    )
    at_first, far = (tried(Contents("full", (each,))) for each in (max(low, 0), beyond))
    if far.passed and at_first.passed and not _moved(draft, at_first, far):
        return None
    moved = _moved(draft, at_first, tried(Contents("full", (high,))))
    highs = [each.extremes[1] if each.extremes else 0 for each in evidence.tensors(leaf)]
    own = {evidence.series(Slot(leaf, axis)) for axis in range(len(tensor.shape))}
    found: dict[object, tuple[tuple[object, ...], Contents]] = {}
    for slot in _slots(draft, leaf):
        series = evidence.series(slot)
        if (room := min(size - most for size, most in zip(series, highs, strict=False))) >= 0:
            kind = "lengths" if "len" in name or not room else "index"
            order = series in own, slot.leaf not in moved, room, slot.axis is None
            if series not in found or order < found[series][0]:
                found[series] = order, Contents(kind, bound=slot)
    best, farthest = None, -1.0
    for _, contents in sorted(found.values(), key=lambda each: each[0])[:_MOST_BOUNDS]:
        if (survey := tried(contents)).passed:
            pairs = zip(draft.tensors, survey.footprints, strict=True)
            # The right bound takes it to the end of what it indexes.
            if (
                reach := sum(each.reach for at, each in pairs if at in moved)
            ) > farthest + _CLEARLY_FURTHER:
                best, farthest = contents, reach
    return best


def _steers(draft: Draft, leaf: int, column: Contents, trials: Trials) -> bool:
    """Tells whether the column takes accesses to the last row of the tensor that bounds it."""
    assert column.bound
    if column.bound.axis is None:
        # A number bounds the rows of what the call allocates, where only an overrun shows.
        count, width = draft.tensors[leaf].shape
        row = [int(at == column.numbers[0]) for at in range(width)]
        ends = (Contents("tensor", tuple(e * n for e in row) * count) for n in (0, _FAR_ROW))
        near, far = (trials.survey(draft.holding(leaf, each).at()) for each in ends)
        return near.passed and far.verdict.cause == "out_of_bounds"
    at = list(draft.tensors).index(column.bound.leaf)
    # With one row, every position is the same.
    rows = Formula(max(2, draft.sizes[column.bound]))
    draft = replace(draft, formulas={**draft.formulas, column.bound: rows})
    first, any_row = (
        trials.survey(draft.holding(leaf, each).at()) for each in (Contents("full", (0,)), column)
    )
    is_run = first.passed and any_row.passed
    return is_run and first.footprints[at].reach <= _FIRST_HALF < any_row.footprints[at].reach


def with_indices(draft: Draft, evidence: Evidence, base: Survey, trials: Trials) -> Draft:
    for (leaf, tensor), footprint in zip(draft.tensors.items(), base.footprints, strict=True):
        if (column := _as_column(draft, evidence, leaf)) and _steers(draft, leaf, column, trials):
            draft = draft.holding(leaf, column)
        if tensor.dtype not in _MAY_INDEX or draft.contents[leaf].kind in (*SEGMENTS, "tensor"):
            continue
        if footprint.is_output:
            draft = replace(draft, contents={k: v for k, v in draft.contents.items() if k != leaf})
        elif footprint.reach and (contents := _as_index(draft, evidence, leaf, trials)):
            draft = draft.holding(leaf, contents)
    return draft


def with_roles(draft: Draft, evidence: Evidence, base: Survey) -> Draft:
    roles = {}
    for (leaf, tensor), footprint in zip(draft.tensors.items(), base.footprints, strict=True):
        # A backward pass may write to any float, and needs no mark for it.
        if footprint.is_written and not (draft.backward and "float" in tensor.dtype):
            roles[leaf] = "out" if footprint.is_output else "inout"
    for leaf, contents in draft.contents.items():
        if contents.kind == "index" and contents.bound and roles.get(contents.bound.leaf):
            bound = draft.formula(contents.bound)
            is_distinct = all(each.is_distinct for each in evidence.tensors(leaf))
            if is_distinct and bound.factor == len(bound.names) == 1:
                draft = draft.holding(leaf, contents._replace(kind="unique"))
    kept = {leaf: each for leaf, each in draft.contents.items() if roles.get(leaf) != "out"}
    return replace(draft, roles=roles, contents=kept)
