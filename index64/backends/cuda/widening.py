"""Proposes the edits that take a faulty operation in CUDA C++ to 64 bits.

The first proposal changes declarations, so that one edit serves every use of an index. The next
casts an operand where it stands. A widened count is followed into the functions that get it.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from index64.backends.cuda.source import outline
from index64.backends.cuda.source.editing import BOUNDARIES, NARROW, WIDE, Source
from index64.backends.cuda.source.tokens import partner, split_commas, tokenize
from index64.model.results import Edit, Overflow

_AFTER_A_DECLARED_NAME = {"=", ";", ",", ")", "{", "("}


class _Project:
    """The files of one entry that may be edited."""

    def __init__(self, texts: Mapping[Path, str]) -> None:
        self.sources = {file: Source(file, text, tokenize(text)) for file, text in texts.items()}

    def _types(self, source: Source, at: int) -> Iterator[Edit]:
        """Widens the type that ends at this token, or the alias that it names."""
        at -= source.word(at) == "const"
        if source.word(at) in NARROW:
            yield source.retyped(at)
            return
        for each in self.sources.values() if source.word(at).isidentifier() else ():
            for use in (n for n, token in enumerate(each.tokens) if token.text == source.word(at)):
                if each.word(use - 1) == "using" and each.word(use + 2) in NARROW:
                    yield each.retyped(use + 2)
                elif each.word(use - 1) in NARROW and "typedef" in map(
                    each.word, (use - 2, use - 3)
                ):
                    yield each.retyped(use - 1)

    def _declaration(self, source: Source, at: int) -> tuple[int, bool] | None:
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
                narrow = [e for e in words if e.text in NARROW]
                if narrow and not {"*", "&", "<"} & {each.text for each in words}:
                    yield source.retyped(at := source.tokens.index(narrow[0]))
                    if item.body:
                        scope = range(at, source.tokens.index(item.body[-1]))
                        yield from self._passed_on(source, words[-1].text, scope, seen)

    def _passed_on(
        self, source: Source, name: str, scope: range, seen: set[object]
    ) -> Iterator[Edit]:
        for at in (each for each in scope if source.word(each) == name):
            if source.word(at - 1) in ("(", ",") and source.word(at + 1) in (")", ","):
                yield from self._receivers(source, at, seen)

    def _receivers(self, source: Source, at: int, seen: set[object]) -> Iterator[Edit]:
        """Widens the parameter that gets the argument which has this token."""
        opening = at
        while opening and source.word(opening) not in ("(", *BOUNDARIES):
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

    def _variable(self, source: Source, at: int, is_count: bool = False) -> list[Edit]:
        """Widens the variable or the member that this token names. A parameter stays as it is."""
        if source.word(at - 1) in (".", "->"):
            return list(self._members(source.word(at)))
        found = self._declaration(source, at)
        if not found or found[1]:
            return []
        edits = list(self._types(source, found[0]))
        if edits and is_count:
            edits += self._passed_on(source, source.word(at), source.rest_of_function(at), set())
        return edits

    def _result(self, source: Source, at: int, is_count: bool) -> list[Edit]:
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
                    yield [source.retyped(n) for n in body if source.word(n) in NARROW][:1]

    def _narrowing(self, source: Source, at: int) -> Iterator[list[Edit]]:
        casts = [
            source.retyped(each)
            for each in source.statement(at)
            if source.word(each) in NARROW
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

    def _is_in_one_product(self, source: Source, at: int) -> bool:
        """Tells whether no other line multiplies by this variable, so that a cast does as well."""
        found = source.word(at - 1) not in (".", "->") and self._declaration(source, at)
        uses = source.rest_of_function(found[0]) if found else ()
        return {source.tokens[at].line} == {
            source.tokens[each].line
            for each in uses
            if source.word(each) == source.word(at)
            and "*" in map(source.word, (each - 1, each + 1))
        }

    def _arithmetic(self, source: Source, at: int, is_count: bool) -> Iterator[list[Edit]]:
        result = self._result(source, at + (source.word(at + 1) == "="), is_count)
        if source.word(at + 1) in ("=", "+") or source.word(at - 1) == "+":
            name = (
                at + 2
                if source.word(at + 2).isidentifier() and source.word(at + 1) == "+"
                else at - 1
            )
            yield self._variable(source, name)
            return
        cast = source.cast(source.operand_before(at), at - 1)
        if source.is_in_a_dividend(at):
            # The quotient may well fit, and then nothing else need be wider.
            yield cast
        operands = range(
            source.factors_before(at), at + 2 + (source.word(at + 2) in (".", "->")) * 2
        )
        for each in (each for each in operands if source.word(each) in NARROW):
            yield [source.retyped(each), *result]
        changes_anyway = any(each.line == source.tokens[at].line for each in result)
        for each in (each for each in operands if source.word(each).isidentifier()):
            is_whole = source.word(each + 1) not in (".", "->", "(", "[", "::", "<")
            if is_whole and (declared := self._variable(source, each)):
                if changes_anyway and self._is_in_one_product(source, each):
                    yield [*source.cast(each, each), *result]
                yield [*declared, *result]
        yield [*cast, *result]

    def _as_wide(self, source: Source, at: int) -> list[Edit]:
        """Makes a lone argument 64-bit, if it is a narrow variable or a whole number."""
        word, found = source.word(at), self._declaration(source, at)
        if word.isdecimal():
            return [source.edit(at, at, f"{WIDE}{{{word}}}")]
        if not (word.isidentifier() and found and (edits := list(self._types(source, found[0])))):
            return []
        is_inner = {"__global__", "__device__"} & set(map(source.word, source.statement(found[0])))
        is_public = found[1] and not is_inner
        return source.cast(at, at) if is_public else edits

    def _is_wide(self, source: Source, at: int) -> bool:
        found = source.word(at).isidentifier() and self._declaration(source, at)
        return source.word(found[0] if found else at) == WIDE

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
