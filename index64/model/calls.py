"""One call of a function, with names in place of its sizes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from index64.model.arguments import Argument, TensorArgument, leaves
from index64.model.expressions import Expression, Number


@dataclass(frozen=True)
class Call:
    function: str
    template_arguments: tuple[str, ...]
    arguments: tuple[Argument, ...]
    named: Mapping[str, Argument]
    # Keywords for a bare kernel: grid, block and shared_bytes.
    launch: Mapping[str, tuple[Expression, ...]]
    where: Mapping[str, Expression]
    # The most that each of these names may be.
    bounds: Mapping[str, Number] = field(default_factory=dict)
    # Further values of these pins, which only the aimed case tries.
    other_values: Mapping[str, tuple[int, ...]] = field(default_factory=dict)

    def leaves(self, parameters: Sequence[str] = ()) -> list[tuple[str, Argument]]:
        """Returns the arguments, each named after its parameter, so that a failure speaks the
        file's language.
        """
        names = [
            parameters[at] if at < len(parameters) and parameters.count(parameters[at]) == 1 else ""
            for at in range(len(self.arguments))
        ]
        names = [name or f"argument_{at + 1}" for at, name in enumerate(names)]
        given = [*zip(names, self.arguments, strict=True), *self.named.items()]
        return [leaf for name, argument in given for leaf in leaves(name, argument)]

    @cached_property
    def tensors(self) -> list[TensorArgument]:
        return [item for _, item in self.leaves() if isinstance(item, TensorArgument)]

    def expressions(self) -> list[Expression]:
        """Returns every expression in the call, the tensors' shapes first."""
        return [
            *(size for tensor in self.tensors for size in tensor.shape),
            *(size for tensor in self.tensors for size in (*tensor.strides, *tensor.numbers)),
            *(item for _, item in self.leaves() if isinstance(item, Expression)),
            *(size for sizes in self.launch.values() for size in sizes),
        ]

    def numbers(self, sizes: Mapping[str, Number]) -> list[Number]:
        """Returns the values of the arguments that are numbers, in order."""
        return [item.value(sizes) for _, item in self.leaves() if isinstance(item, Expression)]

    def names_in(self, expressions: Sequence[Expression]) -> list[str]:
        """Returns the names that these expressions rest on, seen through `--where cols=8*k`."""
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
