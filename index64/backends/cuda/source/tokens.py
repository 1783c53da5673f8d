"""Just enough of C++'s lexical structure to edit a file without moving its lines."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
      (?P<skip>[^\S\n]+|\\[ \t]*\n|//(?:\\\n|[^\n])*|/\*.*?\*/)
    | (?P<newline>\n)
    | (?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\(.*?\)(?P=fence)"
    | "(?:\\.|[^"\\\n])*"
    | '(?:\\.|[^'\\\n])*'
    | \.?\d(?:[eEpP][+-]|'\w|[\w.])*
    | \w+ | :: | -> | \#\# | .
    """,
    re.VERBOSE | re.DOTALL,
)
_PARTNERS = {"(": ")", "[": "]", "{": "}", ")": "(", "]": "[", "}": "{"}


class Token(NamedTuple):
    text: str
    start: int
    line: int
    directive: int  # the line on which its preprocessor directive starts, or 0

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class Edit(NamedTuple):
    start: int
    end: int
    text: str


@lru_cache(maxsize=128)
def tokenize(text: str) -> list[Token]:
    """Returns the tokens of `text`, without comments. `<` and `>` always stand alone."""
    tokens = []
    line, directive, line_is_empty = 1, 0, True
    for match in _TOKEN.finditer(text):
        if match.lastgroup == "newline":
            directive, line_is_empty = 0, True
        elif match.lastgroup != "skip":
            if line_is_empty and match[0] == "#":
                directive = line
            line_is_empty = False
            tokens.append(Token(match[0], match.start(), line, directive))
        line += match[0].count("\n")
    return tokens


def partner(tokens: Sequence[Token], position: int) -> int | None:
    """Returns where the bracket at `position` is closed or opened."""
    own = tokens[position].text
    if own in "<>":
        return _angle_partner(tokens, position)
    depth = 0
    for index in range(position, len(tokens)) if own in "([{" else range(position, -1, -1):
        depth += (tokens[index].text == own) - (tokens[index].text == _PARTNERS[own])
        if depth == 0:
            return index
    return None


def _angle_partner(tokens: Sequence[Token], position: int) -> int | None:
    own = tokens[position].text
    step, other, nested = (1, ">", "([{") if own == "<" else (-1, "<", ")]}")
    depth, index = 0, position
    while 0 <= index < len(tokens) and tokens[index].text != ";":
        text = tokens[index].text
        if text in nested:
            index = partner(tokens, index) or index
        elif text in ("<", ">") and not _is_operator(tokens, index):
            depth += (text == own) - (text == other)
            if depth == 0:
                return index
        index += step
    return None


def _is_operator(tokens: Sequence[Token], index: int) -> bool:
    """Tells whether this angle bracket is part of `<<`, `<=` or `>=`."""
    own = tokens[index]
    after = tokens[index + 1] if index + 1 < len(tokens) else own
    before = tokens[index - 1]
    if after.start == own.end and (after.text == "=" or own.text == after.text == "<"):
        return own.text == "<" or after.text == "="
    return own.text == before.text == "<" and before.end == own.start


def split_commas(tokens: Sequence[Token]) -> list[list[Token]]:
    """Splits a list of arguments or parameters at the commas that are in no brackets."""
    parts: list[list[Token]] = [[]]
    index = 0
    while index < len(tokens):
        last = index
        if tokens[index].text in ("(", "[", "{", "<") and not _is_operator(tokens, index):
            last = partner(tokens, index) or index
        if tokens[index].text == ",":
            parts.append([])
        else:
            parts[-1] += tokens[index : last + 1]
        index = last + 1
    return parts if tokens else []


def spell(tokens: Sequence[Token]) -> str:
    """Returns the tokens on one line, spaced as in the source."""
    gaps = (index and tokens[index - 1].end < token.start for index, token in enumerate(tokens))
    return "".join(
        (" " if gap else "") + token.text for gap, token in zip(gaps, tokens, strict=True)
    )


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """Makes the edits and keeps every line's number. An edit inside an earlier one is dropped."""
    pieces, done = [], 0
    for start, end, new in sorted(edits, key=lambda edit: (edit.start, edit.end > edit.start)):
        if start >= done:
            line_ends = re.findall(r"\\?\n", text[start:end])
            pieces += [text[done:start], new, *line_ends]
            done = end
    return "".join(pieces) + text[done:]


def quote(text: str) -> str:
    """Returns `text` as a C++ string literal."""
    safe = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
        for byte in text.encode(errors="surrogateescape")
    )
    return '"' + "".join(safe) + '"'
