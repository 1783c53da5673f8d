"""Turns CUDA's own syntax into C++ for the host. Every line keeps its number."""

import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from index64.backends.cuda.source.outline import declarations
from index64.backends.cuda.source.ptx import translated
from index64.backends.cuda.source.tokens import Edit, Token, partner, spell, split_commas, tokenize

_FILE_SCOPE = "INDEX64_FILE_SCOPE_SHARED"
_STATEMENT_WORDS = {"return", "else", "do", "if", "for", "while", "constexpr", "_Pragma"}
_ASM_QUALIFIERS = {"volatile", "__volatile__", "__volatile", "inline"}
_ALIGNMENTS = {"__align__", "alignas", "__attribute__", "__builtin_align__"}


def host_edits(text: str) -> list[Edit]:
    """The edits for launches, dynamic shared memory and inline PTX."""
    tokens = tokenize(text)
    edits: list[Edit] = []
    for index, token in enumerate(tokens):
        if token.text == "<" and _opens_launch(tokens, index):
            edits += _launch(tokens, index)
        elif token.text == "__shared__":
            edits += _dynamic_shared(text, tokens, index)
        elif token.text in ("asm", "__asm__", "__asm"):
            edits += _inline_ptx(tokens, index)
    return edits


def file_number(path: Path) -> int:
    """The top bits of the numbers of its kernels, so that only its own unit is built again."""
    return zlib.crc32(os.fsencode(path)) % 2**16


def bodies_on_demand(path: Path, text: str) -> Iterator[Edit]:
    """An instantiation of a kernel template then has its body only if a call has reached it."""
    for item in declarations(text):
        if item.says("__global__") and item.template_parameters and item.body:
            opening, closing = item.body[0], item.body[-1]
            yield Edit(opening.end, opening.end, f" INDEX64_IF_WANTED({file_number(path)}) {{")
            yield Edit(closing.start, closing.start, "}")


def has_file_scope_shared(text: str) -> bool:
    return "__shared__" in text and any(
        edit.text.endswith(_FILE_SCOPE) for edit in host_edits(text)
    )


def _texts(tokens: list[Token], start: int, count: int) -> list[str]:
    return [token.text for token in tokens[max(start, 0) : start + count]]


def _opens_launch(tokens: list[Token], index: int) -> bool:
    before = tokens[index - 1].text if index else "<"
    return _texts(tokens, index, 3) == ["<"] * 3 and before not in ("operator", "<")


def _kernel_start(tokens: list[Token], index: int) -> int:
    """The first token of the expression that ends just before `index`."""

    def continues(at: int) -> bool:
        if at < 0 or tokens[at].directive != tokens[index].directive:
            return False
        names_macro = _texts(tokens, at - 2, 2) == ["#", "define"]
        return tokens[at].text not in _STATEMENT_WORDS and not names_macro

    def is_name(at: int) -> bool:
        return continues(at) and (tokens[at].text.isidentifier() or tokens[at].text.isdigit())

    start = index
    while continues(start - 1):
        if tokens[start - 1].text in (">", ")", "]"):
            start = partner(tokens, start - 1) or start - 1
            if not is_name(start - 1) and tokens[start - 1].text not in (">", "]"):
                break
        elif is_name(start - 1):
            start -= 1 + (tokens[start - 2].text == "template")
            if tokens[start - 1].text not in ("::", "##", ".", "->"):
                break
            start -= 1
            if tokens[start].text == "::" and tokens[start - 1].text == ")":
                break
        else:
            break
    return start


def _launch_end(tokens: list[Token], index: int) -> int | None:
    """The first token of the closing `>>>`."""
    while index < len(tokens) and tokens[index].text != ";":
        if tokens[index].text in ("(", "[", "{"):
            index = partner(tokens, index) or index
        elif _texts(tokens, index, 3) == [">"] * 3 and _texts(tokens, index + 3, 1) != [">"]:
            return index
        index += 1
    return None


def _launch(tokens: list[Token], index: int) -> Iterator[Edit]:
    start, close = _kernel_start(tokens, index), _launch_end(tokens, index + 3)
    if close is None or start == index:
        return  # the compiler names the line
    parameters, passed = "const auto&... index64_a", "index64_a..."
    if _texts(tokens, close + 3, 1) == ["("] and (end := partner(tokens, close + 3)):
        arguments = split_commas(tokens[close + 4 : end])
        # These take their type from the parameter, so they must stand in the kernel's own call.
        untyped = [
            bool(part) and (spell(part) in ("0", "NULL") or part[0].text == "{")
            for part in arguments
        ]
        if any(untyped):
            names = [f"index64_a{position}" for position in range(len(arguments))]
            words = list(names)
            for position, part in enumerate(arguments):
                if untyped[position]:
                    words[position] = spell(part)
                    yield Edit(part[0].start, part[-1].end, "0")
            parameters = ", ".join(f"const auto& {name}" for name in names)
            passed = ", ".join(words)
            if spell(arguments[-1]).endswith("__VA_ARGS__"):
                parameters = parameters.replace(f"& {names[-1]}", f"&... {names[-1]}")
                passed += "..."
    opening = f" ::index64::binding::launcher(__FILE__, __LINE__, [&]({parameters}) {{ "
    yield Edit(tokens[start].start, tokens[start].start, opening)
    yield Edit(tokens[index].start, tokens[index + 2].end, f"({passed}); }}, ")
    yield Edit(tokens[close].start, tokens[close + 2].end, ")")


def _dynamic_shared(text: str, tokens: list[Token], index: int) -> Iterator[Edit]:
    directive = tokens[index].directive
    start = end = index
    while start and tokens[start - 1].directive == directive:
        if tokens[start - 1].text in (";", "{", "}"):
            break
        start -= 1
    while end < len(tokens) and tokens[end].text != ";" and tokens[end].directive == directive:
        end += 1
    words = _texts(tokens, start, end - start)
    if "extern" not in words:
        return
    at_file_scope = not directive and any(
        not item.body and tokens[index] in item.head for item in declarations(text)
    )
    for at in range(min(index, start + words.index("extern")), end):
        token = tokens[at]
        if token.text in ("extern", "__shared__", "__device__"):
            keep = "extern __thread" if at_file_scope and token.text == "extern" else ""
            yield Edit(token.start, token.end, keep)
        elif token.text in _ALIGNMENTS:
            yield Edit(token.start, tokens[partner(tokens, at + 1) or at].end, "")
        elif _texts(tokens, at + 1, 2) == ["[", "]"]:
            last = at + 2
            while _texts(tokens, last + 1, 1) == ["["]:
                last = partner(tokens, last + 1) or last + 1
            rows = spell(tokens[at + 3 : last + 1])
            value = _FILE_SCOPE if at_file_scope else "= ::index64::binding::Shared()"
            yield Edit(token.start, tokens[last].end, f"(*{token.text}){rows} {value}")


def _inline_ptx(tokens: list[Token], index: int) -> Iterator[Edit]:
    opening = index + 1
    while opening < len(tokens) and tokens[opening].text in _ASM_QUALIFIERS:
        opening += 1
    if _texts(tokens, opening, 1) != ["("] or not (close := partner(tokens, opening)):
        return
    # A symbol's label, or a barrier with no instruction, means the same on the host.
    if re.match(r'"\w*" ?(:|$)', spell(tokens[opening + 1 : close])):
        return
    yield Edit(tokens[index].start, tokens[close].end, translated(tokens[opening + 1 : close]))
