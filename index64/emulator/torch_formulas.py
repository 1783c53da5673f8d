"""Gives the formula of what one of torch's operators returns, from those of its operands."""

import math
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from index64.emulator import contents, formulas, regions
from index64.emulator.formulas import Elements, Formula, Loss, NoFormula, Piece
from index64.model.tensors import holds_floats

FOLLOWED_TYPES = (torch.int32, torch.int64)
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "bitwise_left_shift": "<", "__lshift__": "<"}
_COPIES = ("clone", "_to_copy", "copy_")
# The names that operators have for what they scatter.
_SOURCES = ("values", "src", "source", "value")
_MOST_BINS = 2**24
_PACKAGE = Path(__file__).parents[1]
_WATCHERS = (*(str(_PACKAGE / each) for each in ("emulator", "backends")), torch.__path__[0])

# A formula, with a tensor on torch's meta device that has the result's shape and type.
Result = tuple[Formula, torch.Tensor]


@dataclass
class Call:
    """One call of an operator."""

    func: Any
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    # Its results on the meta device, unless their shapes depend on the data.
    shapes: Sequence[torch.Tensor]

    @property
    def name(self) -> str:
        return str(self.func.overloadpacket.__name__)

    def __getitem__(self, parameter: str) -> Any:
        for position, each in enumerate(self.func._schema.arguments):
            if each.name == parameter and position < len(self.args):
                return self.args[position]
            if each.name == parameter:
                return self.kwargs.get(parameter, each.default_value)
        return None

    @cached_property
    def line(self) -> tuple[str, int]:
        """Returns the launcher's file and line, if that is written in Python."""
        frames = ((each.f_code.co_filename, line) for each, line in traceback.walk_stack(None))
        outside = (each for each in frames if not each[0].startswith(_WATCHERS))
        file, line = next((e for e in outside if not e[0].endswith("functools.py")), ("", 0))
        return ("", 0) if file.startswith(str(_PACKAGE)) else (file, line)

    def pieces(self, parameter: str = "self") -> list[Piece]:
        tensor = self[parameter]
        if holds_floats(tensor.dtype) or not tensor.numel():
            raise NoFormula
        return formulas.pieces_of(contents.formula_of(tensor), tensor.numel(), regions.note_loss)

    def narrowed(self, exact: Formula, added: Formula | None = None) -> Result:
        """Returns the first result, which holds these numbers as well as its type can."""
        like, line = self.shapes[0], self.line

        def at(position: torch.Tensor) -> Elements:
            ideal = exact.at(position).actual
            if like.dtype != torch.int32:
                return Elements(ideal.to(like.dtype))

            def loss_at(lane: int) -> Loss:
                total = int(ideal.flatten()[lane])
                if not added:
                    return Loss(*line, "", total, 0)
                last = int(added.at(position.flatten()[lane : lane + 1]).actual)
                return Loss(*line, "+", total - last, last)

            return Elements.beside(ideal.to(like.dtype), ideal, loss_at)

        return replace(exact, at=at), like


def _like(length: int, dtype: torch.dtype) -> torch.Tensor:
    return torch.empty(length, dtype=dtype, device="meta")


def _only_if(condition: object) -> None:
    if not condition:
        raise NoFormula


def _pointwise(call: Call) -> list[Result]:
    like, line, name = call.shapes[0], call.line, call.name
    func, args = call.func, call.args
    options = {key: e for key, e in call.kwargs.items() if key not in ("memory_format", "out")}
    if name in _COPIES:
        func, args, options = lambda tensor: tensor.to(like.dtype), [args[name == "copy_"]], {}
    elif func._schema.is_mutable:
        name = name if name.endswith("__") else name.removesuffix("_")
        _only_if(func := getattr(torch.ops.aten, name, None))
    _only_if(len(call.shapes) == 1 and not any(map(torch.is_tensor, options.values())))

    def source(tensor: torch.Tensor) -> Callable[[torch.Tensor], Elements]:
        if tensor.ndim:
            parts.append(contents.formula_of(tensor.expand(like.shape)))
            return parts[-1].at
        # It stays without an axis, which matters to the type of the result.
        single = contents.formula_of(tensor).at(torch.tensor(0))
        return lambda position: single

    parts: list[Formula] = []
    sources = [source(each) if torch.is_tensor(each) else each for each in args]

    def at(position: torch.Tensor) -> Elements:
        given = [each(position) if callable(each) else each for each in sources]
        numbers = [each.actual if isinstance(each, Elements) else each for each in given]
        actual = func(*numbers, **options).to(like.dtype).expand(position.shape)
        earlier = next((e.loss for e in given if isinstance(e, Elements) and e.loss), None)
        if not (earlier or like.dtype == torch.int32):
            return Elements(actual)
        best = [each.best if isinstance(each, Elements) else each for each in given]
        wide = tree_map_only(
            torch.Tensor, lambda e: e.long() if e.dtype == torch.int32 else e, best
        )
        ideal = (wide[0] if name in _COPIES else func(*wide, **options)).expand(position.shape)
        if like.dtype not in FOLLOWED_TYPES or holds_floats(ideal.dtype):
            if earlier and not actual.equal(ideal.to(like.dtype)):
                regions.note_loss(earlier)
            return Elements(actual)

        def loss_at(lane: int) -> Loss:
            sides = wide[:2] if name in _SIGNS else (ideal, 0)
            left, right = (torch.as_tensor(e).expand(position.shape).flatten() for e in sides)
            return earlier or Loss(*line, _SIGNS.get(name, ""), int(left[lane]), int(right[lane]))

        return Elements.beside(actual, ideal.long(), loss_at)

    return [(formulas.made_from(at, parts), like)]


def _arange(call: Call) -> list[Result]:
    start, step = call["start"] or 0, call["step"] or 1
    _only_if(type(start) is type(step) is int)
    return [call.narrowed(Formula(lambda position: Elements(start + position * step), 1))]


def _is_along_all(call: Call) -> bool:
    tensor, axes = call["self"], call["dim"]
    axes = [axes] if isinstance(axes, int) else axes or range(tensor.ndim)
    return bool(math.prod(tensor.shape[each] for each in axes if tensor.ndim) == tensor.numel())


def _cumsum(call: Call) -> list[Result]:
    _only_if(_is_along_all(call))
    pieces = call.pieces()
    items = formulas.by_piece(pieces, lambda number, offset: pieces[number].at(offset))
    return [call.narrowed(formulas.running_sums(pieces), items)]


def _sum(call: Call) -> list[Result]:
    _only_if(_is_along_all(call))
    return [
        call.narrowed(formulas.running_sums(call.pieces()).shifted(call["self"].numel() - 1, 0))
    ]


def _extreme(call: Call) -> list[Result]:
    _only_if(_is_along_all(call) and len(call.shapes) == 1 and call["other"] is None)
    ends = [e.table + period * e.rise for e in call.pieces() for period in {0, e.periods - 1}]
    found = getattr(torch, call.name)(torch.cat(ends))
    return [call.narrowed(formulas.listed(found.reshape(1)))]


def _counts(pieces: Sequence[Piece], bins: int) -> torch.Tensor:
    _only_if(bins <= _MOST_BINS and not any(each.rise for each in pieces))
    return torch.stack([e.table.bincount(minlength=bins) * e.periods for e in pieces]).sum(0)


def _bincount(call: Call) -> list[Result]:
    _only_if(call["weights"] is None)
    pieces = call.pieces()
    bins = max(call["minlength"], *(int(each.table.max()) + 1 for each in pieces))
    return [(formulas.listed(_counts(pieces, bins)), _like(bins, torch.int64))]


def _inverse(tensor: torch.Tensor) -> Formula | None:
    """Returns where each position is in the tensor, if that is known to be a permutation."""
    length, inverse = contents.formula_of(tensor).inverse or (None, None)
    return inverse if length == tensor.numel() else None


def _scattered(call: Call) -> list[Result]:
    """Covers rows that a permutation puts in their places, as when a sort is undone."""
    target, rows = call["self"], next(e for e in map(call.__getitem__, _SOURCES) if e is not None)
    index, *others = call["indices"] or [call["index"]]
    is_whole = (
        torch.is_tensor(rows) and rows.shape == target.shape and index.shape == rows.shape[:1]
    )
    _only_if(is_whole and not (others or call["dim"] or call["accumulate"] or call["reduce"]))
    if not (places := _inverse(index)):
        raise NoFormula
    items, width = contents.formula_of(rows), target.numel() // len(target)

    def at(position: torch.Tensor) -> Elements:
        return items.at(places.at(position // width).actual * width + position % width)

    return [(Formula(at), call.shapes[0])]


def _counted(call: Call) -> list[Result]:
    """Covers one number that is added for each index, as when tokens are counted by expert."""
    target, amounts = call["self"], call.pieces("src" if "scatter" in call.name else "source")
    amount, indices = int(amounts[0].table[0]), call.pieces("index")
    is_even = all((each.table == amount).all() and not each.rise for each in amounts)
    _only_if(
        is_even and target.ndim == 1 and call["alpha"] in (None, 1) and len(target) <= _MOST_BINS
    )
    before = contents.formula_of(target).at(torch.arange(len(target))).actual
    return [call.narrowed(formulas.listed(before + amount * _counts(indices, len(target))))]


def _sort(call: Call) -> list[Result]:
    _only_if(_is_along_all(call))
    if not call["descending"] and (inverse := _inverse(call["self"])):
        return [call.narrowed(Formula(Elements, 1)), (inverse, call.shapes[1])]
    values, positions = formulas.in_order(call.pieces(), call["descending"])
    return [call.narrowed(values), (positions, call.shapes[1])]


def _repeat_interleave(call: Call) -> list[Result]:
    pieces, count = call.pieces("repeats"), call["repeats"].numel()
    ends = formulas.running_sums(pieces)
    call.shapes = [_like(int(ends.at(torch.tensor(count - 1)).actual), call["repeats"].dtype)]
    _only_if(call["output_size"] in (None, len(call.shapes[0])))
    owners = Formula(lambda position: Elements(formulas.first_above(ends, count, position)))
    return [call.narrowed(owners)]


def _searchsorted(call: Call) -> list[Result]:
    keys, sought = call["sorted_sequence"], call["self"]
    _only_if(keys.ndim == 1 and torch.is_tensor(sought) and call["sorter"] is None)
    rising, values = contents.formula_of(keys), contents.formula_of(sought)
    is_left, length = not call["right"] and call["side"] != "right", len(keys)

    def at(position: torch.Tensor) -> Elements:
        return Elements(formulas.first_above(rising, length, values.at(position).actual, is_left))

    return [call.narrowed(Formula(at))]


def _looked_up(call: Call) -> list[Result]:
    """Covers rows that one tensor of indices picks along the first axis."""
    table = call["self"]
    index, *others = call["indices"] if call.name == "index" else [call["index"]]
    is_by_rows = call.name != "gather" or table.ndim == 1
    _only_if(is_by_rows and not others and not call["dim"] and index.dtype in FOLLOWED_TYPES)
    rows, items, count = contents.formula_of(index), contents.formula_of(table), len(table)
    width = table.numel() // max(count, 1)

    def at(position: torch.Tensor) -> Elements:
        if (row := rows.at(position // width)).loss:
            regions.note_loss(row.loss)
        return items.at(row.actual.long() % count * width + position % width)

    return [(Formula(at), call.shapes[0])]


def _cat(call: Call) -> list[Result]:
    _only_if(call["dim"] % call.shapes[0].ndim == 0 and call.shapes[0].is_contiguous())
    parts = [(contents.formula_of(each), each.numel()) for each in call["tensors"]]
    return [(formulas.end_to_end(parts, call.shapes[0].dtype), call.shapes[0])]


def _padded(call: Call) -> list[Result]:
    tensor, pads = call["self"], call["pad"]
    _only_if(tensor.ndim == 1 and min(pads) >= 0)
    edge = formulas.listed(torch.tensor([call["value"]]).to(tensor.dtype)).shifted(0, 0)
    parts = [(edge, pads[0]), (contents.formula_of(tensor), len(tensor)), (edge, pads[1])]
    return [(formulas.end_to_end(parts, tensor.dtype), call.shapes[0])]


_RULES: dict[str, Callable[[Call], list[Result]]] = {
    **dict.fromkeys(_COPIES, _pointwise),
    **dict.fromkeys(("max", "min", "amax", "amin", "any", "all"), _extreme),
    **dict.fromkeys(("index", "index_select", "gather"), _looked_up),
    **dict.fromkeys(("cumsum", "cumsum_"), _cumsum),
    **{
        f"{name}{end}": _scattered
        for name in ("index_put", "scatter", "index_copy")
        for end in ("", "_")
    },
    **{f"{name}{end}": _counted for name in ("scatter_add", "index_add") for end in ("", "_")},
    "arange": _arange,
    "bincount": _bincount,
    "cat": _cat,
    "constant_pad_nd": _padded,
    "repeat_interleave": _repeat_interleave,
    "searchsorted": _searchsorted,
    "sort": _sort,
    "sum": _sum,
}


def results_of(call: Call) -> list[Result]:
    """Returns the formula of each result. It raises NoFormula where there is none."""
    rule = _pointwise if torch.Tag.pointwise in call.func.tags else _RULES.get(call.name)
    if not rule or not (call.shapes or rule in (_bincount, _repeat_interleave)):
        raise NoFormula
    return rule(call)
