"""Proposes the edits that take a faulty operation in CUDA C++ to 64 bits.

The first proposal changes declarations, so that one edit serves every use of an index. The next
casts an operand where it stands. A widened count is followed into the functions that get it.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from index64.backends.cuda.source import outline
from index64.backends.cuda.source.tokens import Token, partner, split_commas, tokenize
from index64.model.results import Edit, Overflow

_WIDE = "int64_t"
_NARROW = {"int", "unsigned", "signed", "uint", "short", "int32_t", "uint32_t", "int16_t"}
_AFTER_A_DECLARED_NAME = {"=", ";", ",", ")", "{", "("}
_BOUNDARIES = {";", "{", "}"}


class _Source(NamedTuple):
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
        while self.word(first - 1) in _NARROW:
            first -= 1
        while self.word(last + 1) in _NARROW:
            last += 1
        return self.edit(first, last, _WIDE)

    def statement(self, at: int) -> range:
        first = last = at
        while first and self.word(first - 1) not in _BOUNDARIES:
            first -= 1
        while self.word(last) and self.word(last) not in _BOUNDARIES:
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
        while self.word(at) not in ("", ")", "]", ",", *_BOUNDARIES):
            at = (partner(self.tokens, at) or at) + 1 if self.word(at) in "([" else at + 1
        if self.word(at) != ")" or self.word(at + 1) not in ("/", "%"):
            return False
        callee = self.word((partner(self.tokens, at) or 0) - 1)
        return callee == "return" or not callee.isidentifier()


class _Project:
    """The files of one entry that may be edited."""

    def __init__(self, texts: Mapping[Path, str]) -> None:
        self.sources = {file: _Source(file, text, tokenize(text)) for file, text in texts.items()}

    def _types(self, source: _Source, at: int) -> Iterator[Edit]:
        """Widens the type that ends at this token, or the alias that it names."""
        at -= source.word(at) == "const"
        if source.word(at) in _NARROW:
            yield source.retyped(at)
            return
        for each in self.sources.values() if source.word(at).isidentifier() else ():
            for use in (n for n, token in enumerate(each.tokens) if token.text == source.word(at)):
                if each.word(use - 1) == "using" and each.word(use + 2) in _NARROW:
                    yield each.retyped(use + 2)
                elif each.word(use - 1) in _NARROW and "typedef" in map(
                    each.word, (use - 2, use - 3)
                ):
                    yield each.retyped(use - 1)

    def _declaration(self, source: _Source, at: int) -> tuple[int, bool] | None:
        """Returns where a variable's type ends, and whether it is a parameter."""
        name, depth = source.word(at), 0
        for back in range(at, 0, -1):
            depth += (source.word(back) == "}") - (source.word(back) == "{" and depth > 0)
            is_name = source.word(back) == name and source.word(back + 1) in _AFTER_A_DECLARED_NAME
            before = source.word(back - 1)
            if is_name and not depth and before.isidentifier() and before not in ("return", "else"):
                return back - 1, source.word(back + 1) in (",", ")")
        return None

    def _members(self, name: str) -> Iterator[Edit]:
        for source in self.sources.values():
            for item in outline.declarations(source.text):
                for member in (each for each in item.members if not each.name and each.says(name)):
                    words = [e for e in member.head if e.text not in ("public", ":", "const")]
                    yield from self._types(source, source.tokens.index(words[0]))

    def _parameters(self, function: str, position: int, seen: set[object]) -> Iterator[Edit]:
        """Widens a parameter wherever the function is declared, and follows it further."""
        if (function, position) in seen:
            return
        seen.add((function, position))
        for source in self.sources.values():
            for item in outline.prototypes({source.file: source.text}):
                if item.name != function or position >= len(item.parameters):
                    continue
                opening = max(n for n, each in enumerate(item.head) if each.text == function) + 1
                inner = item.head[opening + 1 : partner(item.head, opening)]
                words = split_commas(inner)[position]
                narrow = [e for e in words if e.text in _NARROW]
                if narrow and not {"*", "&", "<"} & {each.text for each in words}:
                    yield source.retyped(at := source.tokens.index(narrow[0]))
                    if item.body:
                        scope = range(at, source.tokens.index(item.body[-1]))
                        yield from self._passed_on(source, words[-1].text, scope, seen)

    def _passed_on(
        self, source: _Source, name: str, scope: range, seen: set[object]
    ) -> Iterator[Edit]:
        for at in (each for each in scope if source.word(each) == name):
            if source.word(at - 1) in ("(", ",") and source.word(at + 1) in (")", ","):
                yield from self._receivers(source, at, seen)

    def _receivers(self, source: _Source, at: int, seen: set[object]) -> Iterator[Edit]:
        """Widens the parameter that gets the argument which has this token."""
        opening = at
        while opening and source.word(opening) not in ("(", *_BOUNDARIES):
            is_closing = source.word(opening) in (")", "]")
            opening = ((partner(source.tokens, opening) or opening) if is_closing else opening) - 1
        if source.word(opening) != "(":
            return
        callee = opening - 1
        if [source.word(callee - n) for n in range(3)] == [">"] * 3:
            while callee and [source.word(callee + n) for n in range(1, 4)] != ["<"] * 3:
                callee -= 1
        if source.word(callee) == ">":
            callee = (partner(source.tokens, callee) or callee) - 1
        position = len(split_commas(source.tokens[opening + 1 : at + 1])) - 1
        yield from self._parameters(source.word(callee), position, seen)

    def _variable(self, source: _Source, at: int, is_count: bool = False) -> list[Edit]:
        """Widens the variable or the member that this token names. A parameter stays as it is."""
        if source.word(at - 1) in (".", "->"):
            return list(self._members(source.word(at)))
        found = self._declaration(source, at)
        if not found or found[1]:
            return []
        edits = list(self._types(source, found[0]))
        if edits and is_count:
            ends = (n for n in range(at, len(source.tokens)) if _ends_function(source, n))
            scope = range(at, next(ends, at))
            edits += self._passed_on(source, source.word(at), scope, set())
        return edits

    def _result(self, source: _Source, at: int, is_count: bool) -> list[Edit]:
        """Widens what the statement assigns to."""
        for each in reversed(range(source.statement(at).start, at + 1)):
            is_comparison = source.word(each + 1) == "=" or source.word(each - 1) in "=<>!"
            if source.word(each) == "=" and not is_comparison:
                name = each - 1 - (source.word(each - 1) in "+-*")
                return self._variable(source, name, is_count)
        return []

    def _in_macros(self, words: Iterable[str]) -> Iterator[list[Edit]]:
        """Yields edits of these macros, since a loop that a macro makes has its counter's type
        there.
        """
        for source in self.sources.values():
            for at, token in enumerate(source.tokens):
                if source.word(at - 1) == "define" and token.text in words:
                    body = (
                        n for n, e in enumerate(source.tokens) if e.directive == token.directive
                    )
                    yield [source.retyped(n) for n in body if source.word(n) in _NARROW][:1]

    def _narrowing(self, source: _Source, at: int) -> Iterator[list[Edit]]:
        casts = [
            source.retyped(each)
            for each in source.statement(at)
            if source.word(each) in _NARROW
            and source.tokens[each].line == source.tokens[at].line
            and source.word(each + 1) in ("(", ")", ">")
        ]
        result = self._result(source, at, is_count=True)
        if source.word(at + 1) == "=" and not result:
            result = self._result(source, at + 1, is_count=True)
        yield [*result, *casts]
        yield [*self._receivers(source, at, set()), *casts]
        # A variable that was given its value above, and is only now seen to have lost bits.
        yield self._variable(source, at, is_count=True)

    def _arithmetic(self, source: _Source, at: int, is_count: bool) -> Iterator[list[Edit]]:
        result = self._result(source, at + (source.word(at + 1) == "="), is_count)
        if source.word(at + 1) in ("=", "+") or source.word(at - 1) == "+":
            name = (
                at + 2
                if source.word(at + 2).isidentifier() and source.word(at + 1) == "+"
                else at - 1
            )
            yield self._variable(source, name)
            return
        first = source.operand_before(at)
        opening = source.edit(first, first, f"static_cast<{_WIDE}>({source.word(first)}")
        closing = source.edit(at - 1, at - 1, f"{source.word(at - 1)})")
        cast = [replace(opening, new=f"{opening.new})")] if first == at - 1 else [opening, closing]
        if source.is_in_a_dividend(at):
            # The quotient may well fit, and then nothing else need be wider.
            yield cast
        operands = range(
            source.factors_before(at), at + 2 + (source.word(at + 2) in (".", "->")) * 2
        )
        for each in (each for each in operands if source.word(each) in _NARROW):
            yield [source.retyped(each), *result]
        for each in (each for each in operands if source.word(each).isidentifier()):
            if source.word(each + 1) not in (".", "->", "(", "[", "::", "<"):
                yield from ([*found, *result] for found in [self._variable(source, each)] if found)
        yield [*cast, *result]

    def _as_wide(self, source: _Source, at: int) -> list[Edit]:
        """Makes a lone argument 64-bit, if it is a narrow variable or a whole number."""
        word, found = source.word(at), self._declaration(source, at)
        if word.isdecimal():
            return [source.edit(at, at, f"{_WIDE}{{{word}}}")]
        if not (word.isidentifier() and found and (edits := list(self._types(source, found[0])))):
            return []
        is_inner = {"__global__", "__device__"} & set(map(source.word, source.statement(found[0])))
        is_public = found[1] and not is_inner
        return [source.edit(at, at, f"static_cast<{_WIDE}>({word})")] if is_public else edits

    def _is_wide(self, source: _Source, at: int) -> bool:
        found = source.word(at).isidentifier() and self._declaration(source, at)
        return source.word(found[0] if found else at) == _WIDE

    def matching_arguments(self, file: Path, line: int) -> Iterator[Edit]:
        """Widens the arguments that stand beside a 64-bit one, in the calls on a line."""
        source = self.sources[file]
        for at, token in enumerate(source.tokens):
            if token.line == line and token.text.isidentifier() and source.word(at + 1) == "(":
                inner = range(at + 2, partner(source.tokens, at + 1) or 0)
                arguments = split_commas(source.tokens[inner.start : inner.stop])
                if arguments[1:] and any(self._is_wide(source, each) for each in inner):
                    for [lone] in (each for each in arguments if len(each) == 1):
                        yield from self._as_wide(source, source.tokens.index(lone))

    def proposals(self, file: Path, line: int, overflow: Overflow) -> Iterator[list[Edit]]:
        source = self.sources[file]
        on_line = [at for at, token in enumerate(source.tokens) if token.line == line]
        if not on_line:
            return
        start = source.text.rfind("\n", 0, source.tokens[on_line[0]].start) + 1
        prefix = source.text[start:].encode(errors="surrogateescape")[: max(0, overflow.column - 1)]
        place = start + len(prefix.decode(errors="surrogateescape"))
        at = min(on_line, key=lambda each: abs(source.tokens[each].start - place))
        if overflow.kind == "narrowing":
            yield from self._narrowing(source, at)
        if overflow.sign and source.word(at) in ("+", "-", "*", "<"):
            yield from self._arithmetic(source, at, overflow.in_launcher)
        yield from self._in_macros({source.word(at)})


def _ends_function(source: _Source, at: int) -> bool:
    """Takes a brace at the start of a line for the end of a function."""
    return source.word(at) == "}" and source.text[source.tokens[at].start - 1] == "\n"


def proposals(
    texts: Mapping[Path, str], file: Path, line: int, overflow: Overflow
) -> Iterator[list[Edit]]:
    """Yields the ways to mend an overflow, the best first. They edit only the files of `texts`."""
    for edits in _Project(texts).proposals(file, line, overflow):
        if edits and not any(re.search("\n", each.old) for each in edits):
            yield list(dict.fromkeys(edits))


def after_an_error(texts: Mapping[Path, str], file: Path, line: int) -> list[Edit]:
    """Returns the edits that may let a line compile again, now that a value in it is wider.

    A template such as `std::min` takes its type from several arguments, and these must agree.
    """
    return list(dict.fromkeys(_Project(texts).matching_arguments(file, line)))
