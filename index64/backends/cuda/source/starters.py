"""Finds the functions that launch a kernel, and guesses at a call of each."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from index64.backends.cuda.source import outline
from index64.backends.cuda.source.files import CPP_TYPES
from index64.backends.cuda.source.overloads import SPELLINGS
from index64.backends.cuda.source.signatures import Parameter
from index64.backends.cuda.source.tokens import spell, split_commas, tokenize
from index64.backends.target import Starter
from index64.model.cases import dtype_name
from index64.model.verdict import display_location

_LAUNCH = re.compile(r"<<<|\bcudaLaunch\w*Kernel|\bgpu_kernel|\bcub::Device|\bthrust::\w+\(")
_WHOLE = re.compile(r"u?int(\d+_t)?|long|unsigned|short|s?size_t|\w*index_t")
_WRITTEN = re.compile(r"out|dst|dest|result|^y$", re.IGNORECASE)
_MOST_DIMENSIONS = 4


def bodies_of(texts: Mapping[Path, str]) -> dict[str, str]:
    """Returns the body of each function and macro, by its name."""
    bodies: dict[str, str] = {}
    for item in outline.functions(texts):
        bodies[str(item.name)] = bodies.get(str(item.name), "") + spell(item.body)
    for text in texts.values():
        macros = re.findall(r"^[ \t]*#[ \t]*define[ \t]+(\w+)((?:.*\\\n)*.*)", text, re.MULTILINE)
        bodies |= {name: bodies.get(name, "") + body for name, body in macros}
    return bodies


def _members(name: str, texts: Mapping[Path, str]) -> list[Parameter]:
    found = []
    for item in (each for text in texts.values() for each in outline.declarations(text)):
        for member in item.members if item.type_name == name else ():
            if member.head and not (member.name or member.says("using") or member.says("static")):
                first, *others = map(spell, split_commas(member.head))
                found.append(Parameter.of(first))
                kind = found[-1].type.partition("*")[0]
                found += (Parameter.of(f"{kind} {other}") for other in others)
    return found


def _is_size(parameter: Parameter) -> bool:
    is_plain = not set("*<") & set(parameter.type) and bool(parameter.name)
    return is_plain and any(map(_WHOLE.fullmatch, parameter.words))


def _guesses(parameters: Sequence[Parameter], texts: Mapping[Path, str]) -> list[str]:
    sizes = [each.name for each in parameters if _is_size(each) and "stride" not in each.name]
    has_pointers = any("*" in each.type for each in parameters)
    shape = ", ".join(sizes) if has_pointers and 0 < len(sizes) <= _MOST_DIMENSIONS else "n"

    def guess(parameter: Parameter) -> str:
        words, stars = parameter.words, parameter.type.count("*")
        spelt = (d for d, n in CPP_TYPES.items() if words & set(SPELLINGS.get(n, n).split()))
        tensor = f"{next(map(dtype_name, spelt), 'float32')}[{shape}]"
        if words & {"optional", "cudaStream_t"}:
            return "None"
        for name in sorted(words):
            if members := _members(name, texts):
                pairs = zip(members, _guesses(members, {}), strict=True)
                return f"{name}({', '.join(f'{each.name}={text}' for each, text in pairs)})"
        if words & {"string", "string_view"} or parameter.type == "const char*":
            return '""'
        if stars or any(word.lower().endswith(("tensor", "tensorlist")) for word in words):
            may_write = "const" not in words and (stars or _WRITTEN.search(parameter.name))
            is_output = _WRITTEN.search(parameter.name)
            tensor = f"{'out' if is_output else 'inout'}({tensor})" if may_write else tensor
            return f"[{tensor}]" if stars > 1 or words & {"vector", "TensorList"} else tensor
        return parameter.name if _is_size(parameter) else "False" if "bool" in words else "1.0"

    return list(map(guess, parameters))


def starters(texts: Mapping[Path, str]) -> list[Starter]:
    """Returns the launchers.

    Where no function launches a kernel, the kernel itself stands in the list.
    """
    bodies = bodies_of(texts)
    words = {name: {token.text for token in tokenize(body)} for name, body in bodies.items()}
    launching = {name for name, body in bodies.items() if _LAUNCH.search(body)}
    while more := {name for name in words if words[name] & launching} - launching:
        launching |= more
    launched = {word for name in launching for word in words[name]}
    found = []
    for path, text in texts.items():
        for item in outline.functions({path: text}):
            is_bare = item.says("__global__") and item.name not in launched
            if is_bare or (item.name in launching and item.name != "main"):
                parameters = [p for p in map(Parameter.of, item.parameters) if p.default is None]
                call = f"{item.full_name}({', '.join(_guesses(parameters, texts))})"
                place = display_location(f"{path}:{item.first.line}") or ""
                found.append(Starter(place, item.signature, call, is_bare))
    return found
