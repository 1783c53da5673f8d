"""Writes C++ that makes a call which a pointer to the function cannot: of an overload, with a
struct, or with defaults left out. Each of its own parameters is a number, a tensor or a list."""

from collections.abc import Iterator
from typing import Any

from index64.backends.cuda.source.overloads import Binding, Parameter
from index64.model.arguments import Argument, ListArgument, Struct, StructArgument

NAME = "index64_wrapper"
_SHAPE = ", ".join(f"::index64::binding::asked_{n}" for n in ("grid", "block", "shared_bytes"))


def is_needed(binding: Binding) -> bool:
    defaults = (
        e for at, e in enumerate(binding.parameters) if e.default and at not in binding.given
    )
    return any(defaults) or any(isinstance(e, StructArgument) for e in binding.given.values())


def members(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Of a struct, or of its value: each by its path, as `.shape[0]`."""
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
    """The text that passes it. What that needs is added to the two lists."""
    if not isinstance(given, StructArgument):
        declared.append(f"{parameter.type} {name}")
        return f"static_cast<decltype({name})&&>({name})"
    struct = f"::index64::binding::Pointed<{parameter.type}>"
    statements.append(f"{struct} {name}{{}};")
    for number, (path, _) in enumerate(members(given)):
        kind = f"std::decay_t<decltype(std::declval<{struct}&>(){path})>"
        declared.append(f"{kind} {name}_{number}")
        statements.append(f"const_cast<{kind}&>({name}{path}) = {name}_{number};")
    return f"&{name}" if parameter.type.rpartition(">")[2].count("*") else name


def wrapper(binding: Binding) -> str:
    item, declared, statements, passed = binding.declaration, list[str](), list[str](), []
    for at, each in enumerate(binding.parameters):
        if at in binding.given or not each.default:
            name = each.name or f"index64_{at}"
            passed.append(_argument(each, name, binding.given.get(at), declared, statements))
        else:
            passed.append(each.default)
    function, head = "::".join([*item.owner, str(item.name)]), ""
    if item.template_parameters:
        head = f"template <{', '.join(item.template_parameters)}> "
        names = (each.partition("=")[0].split()[-1] for each in item.template_parameters)
        function += f"<{', '.join(names)}> "
    call = f"{function}<<<{_SHAPE}>>>" if item.says("__global__") else f"return {function}"
    body = " ".join([*statements, f"{call}({', '.join(passed)});"])
    opening = "".join(f"namespace {name} {{ " for name in item.scope)
    return f"{opening}{head}auto {NAME}({', '.join(declared)}) {{ {body} }}{'}' * len(item.scope)}"
