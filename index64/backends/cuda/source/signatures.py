"""What a call needs to know of a C++ function."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from index64.backends.cuda.source.outline import Declaration

BUILT_IN = {"bool", "char", "short", "int", "long", "unsigned", "signed", "float", "double"}
_QUALIFIERS = {"const", "volatile", "struct", "enum", "__restrict__", "__restrict"}
_SPECIFIERS = ("static", "__global__", "__host__", "__device__")


@dataclass(frozen=True)
class Parameter:
    """A parameter of a function, or of a template, whose type is then `typename` or a number's."""

    type: str
    name: str
    default: str | None
    # The type with its aliases resolved, where that differs.
    resolved: str = ""

    @classmethod
    def of(cls, declared: str) -> "Parameter":
        text, equals, default = (part.strip() for part in declared.partition("="))
        text = text.replace("__grid_constant__", "").strip()
        match = re.fullmatch(r"(.*[^\w:])(\w+)\s*((?:\[[^]]*\]\s*)*)", text)
        has_type = match and set(re.findall(r"\w+", match[1])) - _QUALIFIERS
        if match and has_type and match[2] not in BUILT_IN | _QUALIFIERS:
            kind = match[1].strip() + ("*" if match[3] else "")
            return cls(kind, match[2], default if equals else None)
        return cls(text, "", default if equals else None)

    def __str__(self) -> str:
        kind = re.sub(r" ([*&]+) ?", r"\1 ", self.type).strip()
        return f"{kind} {self.name}".strip() + (f" = {self.default}" if self.default else "")

    @property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+", f"{self.type} {self.resolved}"))

    @property
    def stars(self) -> int:
        is_stream = "cudaStream_t" in self.type
        return (self.type if is_stream else self.resolved or self.type).count("*")

    @property
    def may_be_left_out(self) -> bool:
        return self.default is not None or bool(self.words & {"cudaStream_t", "optional"})


@dataclass(frozen=True)
class Signature:
    name: str
    # Its namespaces, and then its classes.
    scope: tuple[str, ...]
    owner: tuple[str, ...]
    result: str
    parameters: tuple[Parameter, ...]
    template_parameters: tuple[Parameter, ...]
    specifiers: tuple[str, ...]
    is_defined: bool
    # The word from which a macro makes its name, as `add` in `TORCH_IMPL_FUNC(add)`.
    alias: str | None = None

    @classmethod
    def of(cls, item: Declaration) -> "Signature":
        """Reads it from tokens, on a machine with a GPU that lacks the bundled clang."""
        return cls(
            str(item.name),
            item.scope,
            item.owner,
            item.signature.partition(f"{item.name}(")[0].strip(),
            tuple(map(Parameter.of, item.parameters)),
            tuple(map(Parameter.of, item.template_parameters)),
            tuple(filter(item.says, _SPECIFIERS)),
            bool(item.body),
        )

    @property
    def full_name(self) -> str:
        return "::".join((*self.scope, *self.owner, self.name))

    @property
    def is_kernel(self) -> bool:
        return "__global__" in self.specifiers

    @property
    def is_only_on_device(self) -> bool:
        return "__device__" in self.specifiers and "__host__" not in self.specifiers

    @property
    def needs_object(self) -> bool:
        return bool(self.owner) and "static" not in self.specifiers

    def __str__(self) -> str:
        template = ", ".join(map(str, self.template_parameters))
        words = [f"template <{template}>"] if template else []
        words += *self.specifiers, self.result, "::".join((*self.owner, self.name))
        return f"{' '.join(words)}({', '.join(map(str, self.parameters))})"


def named(signatures: Iterable[Signature], name: str) -> list[Signature]:
    """Returns the functions that a name such as `ns::f<float>` may mean. An exact match wins."""
    bare, every = name.partition("<")[0].strip().removeprefix("::"), list(signatures)
    return (
        [each for each in every if each.full_name == bare]
        or [each for each in every if each.full_name.endswith(f"::{bare}")]
        or [each for each in every if each.alias == bare]
    )
