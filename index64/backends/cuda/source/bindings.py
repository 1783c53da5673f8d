"""Reads by which names pybind11 and torch's library give an extension's functions to Python."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from index64.backends.cuda.source.tokens import Token, partner, spell, split_commas, tokenize

_BLOCK = re.compile(r"PYBIND11_MODULE|(STABLE_)?TORCH_LIBRARY\w*")
_WRAPPED = re.compile(r"(?:TORCH_FN|TORCH_BOX|torch::wrap_pybind_function|\w+_shim)\((.*)\)")
_FUNCTION = re.compile(r"[A-Za-z_][\w:]*(<.*>)?")
_ARGUMENT = re.compile(r'(?:\w+::arg\("(\w+)"\)|"(\w+)"_a)(?:\.\w+\(\w*\))*(?:\s*=\s*(.*))?')
_OTHER_DEVICE = re.compile(r"\bk?(\w*CPU|Meta|MPS|XPU|Quantized\w*|Autograd\w*|Autocast\w*)\b")
_AUTOGRAD = re.compile(r"\bk?Autograd(CUDA)?$")
_WORDS = {"true": True, "false": False}


@dataclass(frozen=True)
class Bound:
    name: str
    # None for a schema alone, or a lambda.
    function: str | None
    # Of an operator; None for pybind11.
    namespace: str | None = None
    schema: str | None = None
    # What py::arg gives.
    keywords: Sequence[str] = ()
    defaults: dict[str, Any] = field(default_factory=dict)
    is_lambda: bool = False
    # Where it is bound. Files for other devices often have functions of the same name.
    file: Path | None = None


def _function(tokens: Sequence[Token]) -> str | None:
    text = spell(tokens).strip()
    text = (wrapped[1] if (wrapped := _WRAPPED.fullmatch(text)) else text).strip("& ")
    return text if _FUNCTION.fullmatch(text) else None


def _literal(text: str) -> Any:
    """Returns the value of a C++ literal, and None for anything else, such as py::none()."""
    with suppress(SyntaxError, ValueError):
        return ast.literal_eval(text if text[0] == '"' else text.rstrip("fFlLuU"))
    return _WORDS.get(text)


def _bound(method: str, parts: list[list[Token]], namespace: str | None) -> Bound | None:
    text = "".join(each.text[1:-1] for each in parts[0] if each.text[0] == '"')
    rest = [spell(each) for each in parts[1:]]
    if not text or (method == "impl" and len(rest) > 1 and _OTHER_DEVICE.search(rest[0])):
        return None
    function = _function(parts[-1 if method == "impl" else 1]) if rest else None
    if method == "op":
        namespace, _, text = text.partition("::")
    name = text.partition("(")[0].rpartition("::")[2].strip()
    named = [match for each in rest if (match := _ARGUMENT.fullmatch(each))]
    defaults = {each[1] or each[2]: _literal(each[3]) for each in named if each[3]}
    keywords = [each[1] or each[2] for each in named]
    schema, is_lambda = text if "(" in text else None, any(each[:1] == "[" for each in rest)
    return Bound(name, function, namespace, schema, keywords, defaults, is_lambda)


def _calls(tokens: Sequence[Token], *methods: str) -> Iterator[tuple[str, list[list[Token]]]]:
    for at, token in enumerate(tokens[1:-1], 1):
        is_call = token.text in methods and tokens[at - 1].text + tokens[at + 1].text == ".("
        if is_call and (parts := split_commas(tokens[at + 2 : partner(tokens, at + 1)])):
            yield token.text, parts


def _statements(tokens: Sequence[Token]) -> Iterator[Sequence[Token]]:
    start = at = 0
    while at < len(tokens):
        if tokens[at].text == "(":
            at = partner(tokens, at) or at
        elif tokens[at].text == ";":
            yield tokens[start : at + 1]
            start = at + 1
        at += 1


def _blocks(tokens: Sequence[Token]) -> Iterator[tuple[str, list[str], Sequence[Token]]]:
    """Yields the macro, the arguments and the body of each block that binds something."""
    for at, token in enumerate(tokens[:-3]):
        if _BLOCK.fullmatch(token.text) and tokens[at + 1].text == "(":
            close = partner(tokens, at + 1) or at
            arguments = list(map(spell, split_commas(tokens[at + 2 : close])))
            yield token.text, arguments, tokens[close + 1 : partner(tokens, close + 1)]


def _bound_in(body: Sequence[Token], namespace: str | None) -> Iterator[Bound]:
    # A class's methods are bound in the same words as the module's functions.
    statements = (e for e in _statements(body) if "class_" not in (t.text for t in e))
    calls = (call for each in statements for call in _calls(each, "def", "impl"))
    return filter(None, (_bound(*each, namespace) for each in calls))


def _is_for_another_device(arguments: Sequence[str]) -> bool:
    return bool(arguments[2:] and _OTHER_DEVICE.search(arguments[1]))


def bindings(text: str, extension_name: str) -> Iterator[Bound]:
    tokens = [each for each in tokenize(text) if not each.directive]
    if "RegisterOperators" in text:
        yield from filter(None, (_bound(*each, "") for each in _calls(tokens, "op")))
    for macro, arguments, body in _blocks(tokens):
        if arguments and not _is_for_another_device(arguments):
            namespace = extension_name if arguments[0] == "TORCH_EXTENSION_NAME" else arguments[0]
            yield from _bound_in(body, None if macro == "PYBIND11_MODULE" else namespace)


def has_compiled_registration(text: str) -> bool:
    """Tells whether a `TORCH_LIBRARY` block has a lambda, a class or a gradient."""
    tokens = [each for each in tokenize(text) if not each.directive] if "LIBRARY" in text else []
    for macro, arguments, body in _blocks(tokens):
        words = {each.text for each in body}
        has_gradient = any(map(_AUTOGRAD.search, [*arguments, *words]))
        has_code = "class_" in words or any(each.is_lambda for each in _bound_in(body, ""))
        is_ours = not _is_for_another_device(arguments)
        if macro.startswith("TORCH_LIBRARY") and (has_gradient or (has_code and is_ours)):
            return True
    return False
