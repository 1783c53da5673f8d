"""Finds operands and statements in one file's tokens, and spells the edits that widen them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from index64.backends.cuda.source.tokens import Token, partner
from index64.model.results import Edit

WIDE = "int64_t"
NARROW = {"int", "unsigned", "signed", "uint", "short", "int32_t", "uint32_t", "int16_t"}
BOUNDARIES = {";", "{", "}"}


class Source(NamedTuple):
    file: Path
    text: str
    tokens: Sequence[Token]

    def edit(self, first: int, last: int, new: str) -> Edit:
        """Returns the edit that replaces these tokens, which are on one line."""
        start, end = self.tokens[first].start, self.tokens[last].end
        column = start - self.text.rfind("\n", 0, start)
        return Edit(str(self.file), self.tokens[first].line, column, self.text[start:end], new)

    def word(self, at: int) -> str:
        return self.tokens[at].text if 0 <= at < len(self.tokens) else ""

    def retyped(self, at: int) -> Edit:
        """Widens the narrow type that has this token, such as `unsigned int` or `std::int32_t`."""
        first = last = at
        while self.word(first - 1) in NARROW:
            first -= 1
        while self.word(last + 1) in NARROW:
            last += 1
        return self.edit(first, last, WIDE)

    def cast(self, first: int, last: int) -> list[Edit]:
        """Casts the operand that these tokens make up."""
        opening = self.edit(first, first, f"static_cast<{WIDE}>({self.word(first)}")
        if first == last:
            return [replace(opening, new=f"{opening.new})")]
        return [opening, self.edit(last, last, f"{self.word(last)})")]

    def rest_of_function(self, at: int) -> range:
        """Takes a brace at the start of a line for the end of a function."""
        braces = (n for n in range(at, len(self.tokens)) if self.word(n) == "}")
        return range(
            at, next((n for n in braces if self.text[self.tokens[n].start - 1] == "\n"), at)
        )

    def statement(self, at: int) -> range:
        first = last = at
        while first and self.word(first - 1) not in BOUNDARIES:
            first -= 1
        while self.word(last) and self.word(last) not in BOUNDARIES:
            last += 1
        return range(first, last)

    def operand_before(self, at: int) -> int:
        """Returns where the operand starts that ends just before this token."""
        first = at - 1
        while True:
            if self.word(first) in (")", "]", ">"):
                first = partner(self.tokens, first) or first
                if self.word(first - 1).isidentifier() or self.word(first - 1) in (")", "]", ">"):
                    first -= 1
                    continue
            if self.word(first - 1) not in (".", "->", "::"):
                return first
            first -= 2

    def factors_before(self, at: int) -> int:
        """Returns where the product starts that ends just before this token."""
        first = self.operand_before(at)
        # After a name or a bracket, `*` multiplies. After anything else it takes a pointer.
        while self.word(first - 1) == "*" and re.search(r"[\w)\]]$", self.word(first - 2)):
            first = self.operand_before(first - 1)
        return first

    def is_in_a_dividend(self, at: int) -> bool:
        """Tells whether the token is in brackets that are divided, as in `(n + 7) / 8`."""
        while self.word(at) not in ("", ")", "]", ",", *BOUNDARIES):
            at = (partner(self.tokens, at) or at) + 1 if self.word(at) in "([" else at + 1
        if self.word(at) != ")" or self.word(at + 1) not in ("/", "%"):
            return False
        callee = self.word((partner(self.tokens, at) or 0) - 1)
        return callee == "return" or not callee.isidentifier()
