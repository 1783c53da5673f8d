"""Finds a file's declarations without compiling it, for messages and for setting code aside."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from index64.backends.cuda.source.tokens import Token, partner, spell, split_commas, tokenize

_NOT_NAMES = {
    *("__launch_bounds__", "__maxnreg__", "__cluster_dims__", "__block_size__", "__attribute__"),
    *("__align__", "__declspec", "alignas", "decltype", "noexcept", "requires"),
}
_TYPE_WORDS = {"struct", "class", "union", "enum"}


@dataclass(frozen=True)
class Declaration:
    """A function, type or variable. `body` is its braces and what they hold."""

    head: tuple[Token, ...]
    body: tuple[Token, ...]
    last: Token
    scope: tuple[str, ...]
    name: str | None = None  # of a function
    parameters: tuple[str, ...] = ()
    template_parameters: tuple[str, ...] = ()
    members: "tuple[Declaration, ...]" = ()
    # The class of a member function.
    owner: tuple[str, ...] = ()

    @property
    def first(self) -> Token:
        return (*self.head, *self.body, self.last)[0]

    @property
    def full_name(self) -> str:
        return "::".join((*self.scope, *self.owner, self.name or ""))

    @property
    def signature(self) -> str:
        return spell(self.head).replace("( ", "(")

    @property
    def type_name(self) -> str | None:
        """Returns the name of the struct or the class that this declares, if it is one."""
        words = [token.text for token in self.head]
        names = [word for word in words[: [*words, ":"].index(":")] if word.isidentifier()]
        return names[-1] if self.members and names[1:] else None

    def says(self, word: str) -> bool:
        return any(token.text == word for token in self.head)


@lru_cache(maxsize=256)
def declarations(text: str) -> list[Declaration]:
    return list(_scan(_code(tokenize(text)), ()))


def functions(texts: Mapping[Path, str]) -> list[Declaration]:
    """Returns the functions that these files define, and that can be called with no object."""
    return [item for item in prototypes(texts) if item.body]


def prototypes(texts: Mapping[Path, str]) -> list[Declaration]:
    """Returns the functions that need no object, whether these files define or only
    declare them.
    """
    found = []
    for item in (item for text in texts.values() for item in declarations(text)):
        # A macro's use looks like a function that has no result type.
        if item.name and item.first.text != item.name:
            found.append(item)
        elif item.type_name and not item.template_parameters:
            statics = (each for each in item.members if each.name and each.says("static"))
            found += (replace(each, owner=(item.type_name,)) for each in statics)
    return found


def matching(defined: list[Declaration], name: str) -> list[Declaration]:
    """Returns the definitions that a name such as `ns::f<float>` may mean. An exact match wins."""
    bare = name.partition("<")[0].strip().removeprefix("::")
    exact = [item for item in defined if item.full_name == bare]
    return exact or [item for item in defined if item.full_name.endswith(f"::{bare}")]


def _code(tokens: list[Token]) -> list[Token]:
    """Drops directives, and the `#else` of an `#if` whose braces do not balance."""
    code: list[Token] = []
    opened: list[int | None] = []  # the depth at each open #if; None while it is being dropped
    depth = 0
    for index, token in enumerate(tokens):
        if not token.directive:
            if None not in opened:
                depth += (token.text == "{") - (token.text == "}")
                code.append(token)
        elif index and tokens[index - 1].text == "#":
            if token.text in ("if", "ifdef", "ifndef"):
                opened.append(depth)
            elif opened and token.text in ("else", "elif") and opened[-1] != depth:
                opened[-1] = None
            elif opened and token.text == "endif":
                opened.pop()
    return code


def _scan(tokens: list[Token], scope: tuple[str, ...]) -> Iterator[Declaration]:
    start = index = 0
    while index < len(tokens):
        text = tokens[index].text
        if text in ("(", "["):
            index = partner(tokens, index) or index
        elif text == ";":
            yield _declaration(tokens[start:index], [], tokens[index], scope)
            start = index + 1
        elif text == "{":
            close = partner(tokens, index) or len(tokens) - 1
            head, body = tokens[start:index], tokens[index : close + 1]
            words = [token.text for token in head]
            index = close
            if "namespace" in words:
                names = words[words.index("namespace") + 1 :]
                yield from _scan(body[1:-1], (*scope, *filter(str.isidentifier, names)))
            elif words[-2:-1] == ["extern"]:
                yield from _scan(body[1:-1], scope)
            else:
                if "(" not in words or _TYPE_WORDS.intersection(words[:1]):
                    ends = (at for at in range(close, len(tokens)) if tokens[at].text == ";")
                    index = next(ends, close)
                yield _declaration(head, body, tokens[index], scope)
            start = index + 1
        index += 1


def _declaration(
    head: list[Token], body: list[Token], last: Token, scope: tuple[str, ...]
) -> Declaration:
    template: tuple[str, ...] = ()
    owner: tuple[str, ...] = ()
    name, parameters, is_type = None, [], False
    index = 0
    while index < len(head) and name is None:
        text, before = head[index].text, head[index - 1].text if index else ""
        is_type |= text in _TYPE_WORDS
        if text == "=" and not any(token.text == "operator" for token in head):
            break
        if text in ("<", "(") and before != "operator":
            close = partner(head, index) or index
            parts = [spell(part) for part in split_commas(head[index + 1 : close])]
            later = [head[at - 1].text for at in range(close, len(head)) if head[at].text == "("]
            is_macro = before.isupper() and bool(set(later) - _NOT_NAMES)
            if before == "template":
                template = tuple(parts)
            elif text == "(" and before not in _NOT_NAMES and not is_macro:
                opening = partner(head, index - 1) if before == ">" else None
                name = head[opening - 1].text if opening else before
                parameters = [] if parts == ["void"] else parts
                at = (opening or index) - 1
                while at >= 2 and head[at - 1].text == "::" and head[at - 2].text.isidentifier():
                    owner, at = (head[at - 2].text, *owner), at - 2
            index = close
        index += 1
    members = tuple(_scan(body[1:-1], scope)) if is_type and name is None else ()
    return Declaration(
        tuple(head), tuple(body), last, scope, name, tuple(parameters), template, members, owner
    )
