"""Matches a call's arguments to a function's parameters, and so chooses among its overloads."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from index64.backends.cuda.source.files import CPP_TYPES
from index64.backends.cuda.source.signatures import BUILT_IN, Parameter, Signature
from index64.model.arguments import Argument, ListArgument, StructArgument, TensorArgument
from index64.model.calls import Call
from index64.model.errors import CallError
from index64.model.expressions import Expression
from index64.reports.text import counted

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


def _suitability(parameter: Parameter, argument: Argument) -> int:
    """Returns a score that is higher the better the argument suits the parameter."""
    words, stars = parameter.words, parameter.stars
    holds_many = stars > 1 or bool(words & {"vector", "array", "TensorList", "IntArrayRef"})
    match argument:
        case TensorArgument(dtype) if not holds_many:
            name = CPP_TYPES.get(dtype, "")
            is_exact = stars and words & set(SPELLINGS.get(name, name).split())
            return 4 if is_exact or "Tensor" in words else 2 * stars - bool(words & BUILT_IN)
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
    function: Signature
    # By the position of its parameter.
    given: dict[int, Argument]

    @property
    def merit(self) -> tuple[int, bool, bool]:
        parameters = self.function.parameters
        suits = sum(_suitability(parameters[at], each) for at, each in self.given.items())
        return suits, not self.function.template_parameters, self.function.is_defined


def _bound(call: Call, function: Signature) -> Binding | str:
    """Returns the call's arguments by their parameters, or why they do not suit the function."""
    given, parameters = dict(enumerate(call.arguments)), function.parameters
    names = [each.name for each in parameters]
    for name, argument in call.named.items():
        if name not in names or names.index(name) in given:
            return f"gets {name} twice" if name in names else f"has no parameter called {name}"
        given[names.index(name)] = argument
    lacking = [e for at, e in enumerate(parameters) if at not in given and not e.may_be_left_out]
    if len(given) > len(parameters) or lacking:
        count = f"takes {counted(len(parameters), 'argument')}, not {len(given)}"
        return count + (f": {lacking[0].name or lacking[0].type} is missing" if lacking else "")
    return Binding(function, given)


def bind(call: Call, found: Sequence[Signature]) -> Binding:
    tried = [_bound(call, each) for each in found]
    fitting = sorted((e for e in tried if isinstance(e, Binding)), key=lambda e: e.merit)[::-1]
    rivals = {each.function for each in fitting if each.merit == fitting[0].merit}
    if len(rivals) == 1:
        return fitting[0]
    why = tried[0] if len(tried) == 1 else f"has {len(rivals) or 'no'} overloads that suit the call"
    raise CallError("\n  ".join([f"{call.function} {why}", *map(str, found)]))
