"""One call of a function, with names in place of its sizes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch

from index64.model.expressions import Expression, Number
from index64.model.tensors import InOut, Input, Output, TensorSpec, indices


@dataclass(frozen=True)
class TensorArgument:
    dtype: torch.dtype
    shape: tuple[Expression, ...]
    role: str = "in"  # or "out", "inout", "index" or "strided"
    extra: tuple[Expression, ...] = ()  # an index's bound, or a view's strides

    def spec(self, sizes: Mapping[str, Number]) -> TensorSpec:
        shape = [size.whole(sizes) for size in self.shape]
        extra = [size.whole(sizes) for size in self.extra]
        if self.role == "index":
            return indices(self.dtype, shape, extra[0])
        if self.role == "strided":
            return Input(self.dtype, shape, strides=extra)
        kinds: dict[str, type[TensorSpec]] = {"in": Input, "out": Output, "inout": InOut}
        return kinds[self.role](self.dtype, shape)


@dataclass(frozen=True)
class ListArgument:
    items: "tuple[Argument, ...]"


Argument = TensorArgument | ListArgument | Expression | torch.dtype | str | bool | None


@dataclass(frozen=True)
class Call:
    function: str
    template_arguments: tuple[str, ...]
    arguments: tuple[Argument, ...]
    # Keywords for a `__global__` function: grid, block and shared_bytes.
    launch: Mapping[str, tuple[Expression, ...]]
    where: Mapping[str, Expression]

    @property
    def tensors(self) -> list[TensorArgument]:
        return [item for item in leaves(self.arguments) if isinstance(item, TensorArgument)]

    def expressions(self) -> list[Expression]:
        """All of them, with the tensors' shapes first."""
        return [
            *(size for tensor in self.tensors for size in tensor.shape),
            *(size for tensor in self.tensors for size in tensor.extra),
            *(item for item in leaves(self.arguments) if isinstance(item, Expression)),
            *(size for sizes in self.launch.values() for size in sizes),
        ]

    def names_in(self, expressions: Sequence[Expression]) -> list[str]:
        """The names that these rest on, seen through `--where cols=8*k`."""
        names: list[str] = []
        for name in (name for expression in expressions for name in expression.names):
            rule = self.where.get(name)
            names += self.names_in([rule]) if rule and rule.names else [name]
        return list(dict.fromkeys(names))

    def resolve(self, sizes: Mapping[str, Number]) -> dict[str, Number]:
        """Adds the names that `--where` derives from others."""
        known = dict(sizes)
        while waiting := [name for name in self.where if name not in known]:
            for name in waiting:
                if known.keys() >= set(self.where[name].names):
                    known[name] = self.where[name].value(known)
        return known


def leaves(arguments: Sequence[Argument]) -> Iterator[Argument]:
    for item in arguments:
        yield from leaves(item.items) if isinstance(item, ListArgument) else [item]
