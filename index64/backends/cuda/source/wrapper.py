"""Writes the C++ that makes a call: of one overload, with structs, or with defaults left out.

Each of the wrapper's own parameters is a number, a tensor or a list.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from index64.backends.cuda.source.overloads import Binding
from index64.backends.cuda.source.signatures import Parameter, Signature
from index64.model.arguments import Argument, ListArgument, Struct, StructArgument

# A wrapper's name is this and then its function's.
PREFIX = "index64_wrapper_"
_SHAPE = ", ".join(f"::index64::binding::asked_{n}" for n in ("grid", "block", "shared_bytes"))


def name_of(function: Signature) -> str:
    return "::".join([*function.scope, PREFIX + (function.alias or function.name)])


def members(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yields each member of a struct, or of its value, by a path such as `.shape[0]`."""
    if isinstance(value, StructArgument | Struct):
        for name, member in value.members.items():
            yield from members(member, f"{path}.{name}")
    elif isinstance(value, ListArgument | list):
        for index, item in enumerate(value if isinstance(value, list) else value.items):
            yield from members(item, f"{path}[{index}]")
    else:
        yield path, value


def _argument(
    parameter: Parameter, name: str, given: Argument, declared: list[str], statements: list[str]
) -> str:
    """Returns the C++ that passes an argument, and adds what that needs to the two lists."""
    if not isinstance(given, StructArgument):
        declared.append(f"::index64::binding::Same<{parameter.type}> {name}")
        return f"static_cast<decltype({name})&&>({name})"
    struct = f"::index64::binding::Pointed<{parameter.type}>"
    statements.append(f"{struct} {name}{{}};")
    for number, (path, _) in enumerate(members(given)):
        kind = f"std::decay_t<decltype(std::declval<{struct}&>(){path})>"
        declared.append(f"{kind} {name}_{number}")
        statements.append(f"const_cast<{kind}&>({name}{path}) = {name}_{number};")
    return (
        f"&{name}" if (parameter.resolved or parameter.type).rpartition(">")[2].count("*") else name
    )


def _template(function: Signature) -> tuple[str, str]:
    """Returns the start of the wrapper, and the arguments that it hands on to the function."""
    if not function.template_parameters:
        return "", ""
    # One with no name only rules the template in or out, by its default.
    kept = [each for each in function.template_parameters if each.name]
    names = (each.name + "..." * each.type.endswith("...") for each in kept)
    return f"template <{', '.join(map(str, kept))}> ", f"<{', '.join(names)}> "


def wrapper(binding: Binding) -> str:
    function, declared, statements = binding.function, list[str](), list[str]()
    parameters, passed = list(function.parameters), []
    while parameters and parameters[-1].default and len(parameters) - 1 not in binding.given:
        parameters.pop()
    for at, each in enumerate(parameters):
        if function.owner and "(" not in each.resolved:
            # Outside its class, a type that the class declares is known by its full name only.
            each = replace(each, type=each.resolved or each.type)
        if at in binding.given or not each.default:
            passed.append(
                _argument(each, f"index64_{at}", binding.given.get(at), declared, statements)
            )
        else:
            passed.append(each.default)
    (head, arguments), owner = _template(function), "::".join(function.owner)
    callee = "::".join([*function.owner, function.name]) + arguments
    if function.needs_object:
        callee = f"::index64::binding::blank<{owner}>().{callee}"
    call = f"{callee}<<<{_SHAPE}>>>" if function.is_kernel else f"return ({callee})"
    body = " ".join([*statements, f"{call}({', '.join(passed)});"])
    own = f"{head}decltype(auto) {name_of(function).rpartition('::')[2]}({', '.join(declared)})"
    opening = "".join(f"namespace {name} {{ " for name in function.scope)
    return f"{opening}{own} {{ {body} }}{'}' * len(function.scope)}"
