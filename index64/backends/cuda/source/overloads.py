"""Matches a call's arguments to a function's parameters, and so chooses among its overloads."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from index64.backends.cuda.source.files import CPP_TYPES
from index64.backends.cuda.source.outline import Declaration
from index64.model.arguments import Argument, ListArgument, StructArgument, TensorArgument
from index64.model.calls import Call
from index64.model.errors import CallError
from index64.model.expressions import Expression

_QUALIFIERS = {"const", "volatile", "struct", "enum", "__restrict__", "__restrict"}
_BUILT_IN = {"bool", "char", "short", "int", "long", "unsigned", "signed", "float", "double"}
SPELLINGS = {
    "__half": "__half half Half half2 __half2",
    "__nv_bfloat16": "__nv_bfloat16 nv_bfloat16 BFloat16 bf16",
    "int32_t": "int32_t int",
    "uint32_t": "uint32_t unsigned",
    "int64_t": "int64_t long",
    "uint8_t": "uint8_t char",
    "int16_t": "int16_t short",
    "float": "float float2 float4",
}


@dataclass(frozen=True)
class Parameter:
    type: str
    name: str
    default: str | None

    @classmethod
    def of(cls, declared: str) -> "Parameter":
        text, equals, default = (part.strip() for part in declared.partition("="))
        text = text.replace("__grid_constant__", "").strip()
        match = re.fullmatch(r"(.*[^\w:])(\w+)\s*((?:\[[^]]*\]\s*)*)", text)
        has_type = match and set(re.findall(r"\w+", match[1])) - _QUALIFIERS
        if match and has_type and match[2] not in _BUILT_IN | _QUALIFIERS:
            kind = match[1].strip() + "*" * bool(match[3])
            return cls(kind, match[2], default if equals else None)
        return cls(text, "", default if equals else None)

    @property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+", self.type))

    @property
    def may_be_left_out(self) -> bool:
        return self.default is not None or bool(self.words & {"cudaStream_t", "optional"})

    def suits(self, argument: Argument) -> int:
        """The more, the better."""
        words, stars = self.words, self.type.count("*")
        holds_many = stars > 1 or bool(words & {"vector", "array", "TensorList", "IntArrayRef"})
        match argument:
            case TensorArgument(dtype) if not holds_many:
                name = CPP_TYPES.get(dtype, "")
                is_exact = stars and words & set(SPELLINGS.get(name, name).split())
                return 4 if is_exact or "Tensor" in words else 2 * stars - bool(words & _BUILT_IN)
            case ListArgument():
                return 4 if holds_many or "dim3" in words else stars
            case StructArgument(name):
                return 4 * (name.rpartition("::")[2] in words)
            case Expression() if not (stars or holds_many or "Tensor" in words):
                is_real = bool(re.search(r"\d\.|\.\d|\de|(?<!/)/(?!/)|sqrt", str(argument)))
                is_wide = bool(words & {"int64_t", "long", "size_t", "uint64_t", "double"})
                return 1 + 2 * (is_real == bool(words & {"float", "double"})) + is_wide
            case bool():
                return 4 * ("bool" in words)
            case str():
                return 4 * bool(words & {"string", "string_view", "char"})
        return 0


@dataclass(frozen=True)
class Binding:
    declaration: Declaration
    parameters: Sequence[Parameter]
    # By the position of its parameter.
    given: dict[int, Argument]

    @property
    def merit(self) -> tuple[int, bool]:
        suits = sum(self.parameters[at].suits(each) for at, each in self.given.items())
        return suits, not self.declaration.template_parameters


def parameters_of(declaration: Declaration, prototypes: Sequence[Declaration]) -> list[Parameter]:
    """With the defaults, which a header's declaration may be alone in having."""
    found = list(map(Parameter.of, declaration.parameters))
    for other in (each for each in prototypes if each.name == declaration.name):
        theirs = list(map(Parameter.of, other.parameters))
        if [each.words for each in theirs] == [each.words for each in found]:
            pairs = zip(found, theirs, strict=True)
            found = [Parameter(a.type, a.name or b.name, a.default or b.default) for a, b in pairs]
    return found


def _bound(call: Call, declaration: Declaration, parameters: list[Parameter]) -> Binding | str:
    """Or why the call does not suit it."""
    given, names = dict(enumerate(call.arguments)), [each.name for each in parameters]
    for name, argument in call.named.items():
        if name not in names or names.index(name) in given:
            return f"gets {name} twice" if name in names else f"has no parameter called {name}"
        given[names.index(name)] = argument
    lacking = [e for at, e in enumerate(parameters) if at not in given and not e.may_be_left_out]
    if len(given) > len(parameters) or lacking:
        count = f"takes {len(parameters)} argument{'s' * (len(parameters) != 1)}, not {len(given)}"
        return count + (f": {lacking[0].name or lacking[0].type} is missing" if lacking else "")
    return Binding(declaration, parameters, given)


def bind(call: Call, found: Sequence[Declaration], prototypes: Sequence[Declaration]) -> Binding:
    tried = [_bound(call, each, parameters_of(each, prototypes)) for each in found]
    fitting = sorted((e for e in tried if isinstance(e, Binding)), key=lambda e: e.merit)[::-1]
    # The two sides of an #if may define the same function.
    rivals = {
        (e.declaration.full_name, *e.parameters) for e in fitting if e.merit == fitting[0].merit
    }
    if len(rivals) == 1:
        return fitting[0]
    why = tried[0] if len(tried) == 1 else f"has {len(rivals) or 'no'} overloads that suit the call"
    raise CallError("\n  ".join([f"{call.function} {why}", *(each.signature for each in found)]))
