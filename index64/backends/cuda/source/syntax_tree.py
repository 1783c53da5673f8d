"""Reads the user's functions from the syntax tree that the one pinned clang prints.

Each node is a line, indented by its depth. A place leaves out the file and the line number when
they are those of the place before it:

    |-FunctionDecl 0x55d0 <k.cu:3:1, col:35> col:6 scale 'void (float *, int)' static
    | |-ParmVarDecl 0x55a8 <col:12, col:19> col:19 x 'float *'
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from index64.backends.cuda.source.signatures import Parameter, Signature
from index64.backends.cuda.source.tokens import partner, spell, split_commas, tokenize

_NODE = re.compile(r"([| `]*)-(\w+)(?: (0x\w+))?(?: parent (0x\w+))?(?: prev (0x\w+))? ?(.*)")
_PLACE = re.compile(
    r"(?:<|, |> )(?:col:(\d+)|line:(\d+):(\d+)|(<scratch space>|[^<>,'][^<>']*?):(\d+):(\d+))"
)
_FLAGS = r"(?:(?:imported|hidden|implicit|used|referenced|invalid|constexpr|consteval|constinit) )*"
_TYPED = re.compile(rf" ?{_FLAGS}(\w*) ?'([^']*)'(?::'([^']*)')?(.*)")
_OF_A_TEMPLATE = re.compile(
    r"(?:'([^']*)'\S* |typename |class )depth \d+ index \d+ ?(\.\.\.)? ?(\w*)"
)
_FUNCTIONS = ("FunctionDecl", "CXXMethodDecl")
_SCOPES = ("NamespaceDecl", "CXXRecordDecl", "LinkageSpecDecl", "FunctionTemplateDecl")
_SPECIFIERS = {f"CUDA{word.title()}Attr": f"__{word}__" for word in ("global", "host", "device")}
_PARTS = ("ParmVarDecl", "TemplateTypeParmDecl", "NonTypeTemplateParmDecl", *_SPECIFIERS)
# In characters: no declaration goes on for longer after a place in it.
_LONGEST = 2000


class Place(NamedTuple):
    file: str
    line: int
    column: int


@dataclass
class _Node:
    kind: str
    # The start and the end of its text, and then its name.
    places: list[Place]
    # What follows those on its line.
    text: str
    outer: "_Node | None"
    parts: "list[_Node]" = field(default_factory=list)
    # Of a function: the class or namespace that its name is qualified with, or "" for one that is
    # not in the tree, and its declaration before this one.
    home: "_Node | str | None" = None
    earlier: "_Node | None" = None

    @property
    def name(self) -> str:
        """Returns the name of a namespace or a class, or nothing if it has none."""
        words = re.sub(rf"^ ?{_FLAGS}((struct|class|union) )?", "", self.text).split()
        return words[0] if words and words[0] not in ("definition", "inline", "external") else ""


def _functions(lines: Iterable[str]) -> Iterator[_Node]:
    """Yields the functions that no class template holds. Their parts are filled in later."""
    last, path, nodes = Place("", 0, 0), list[_Node | None](), dict[str, _Node]()
    for line in lines:
        if not (match := _NODE.match(line)):
            continue
        indent, kind, address, home, earlier, rest = match.groups()
        places, end = [], 0
        for each in _PLACE.finditer(rest.partition('"')[0]):
            column, number, other_column, file, *numbers = each.groups()
            if file:
                last = Place(file, *map(int, numbers))
            else:
                last = Place(last.file, int(number or last.line), int(column or other_column))
            places.append(last)
            end = each.end()
        del path[len(indent) // 2 :]
        outer, node = path[-1] if path else None, None
        if kind in (*_FUNCTIONS, *_SCOPES, *_PARTS) and (outer or not path):
            nodes[address] = node = _Node(kind, places, rest[end:].removeprefix(">"), outer)
            node.home, node.earlier = home and nodes.get(home, ""), nodes.get(earlier)
            if outer and kind in _PARTS:
                outer.parts.append(node)
            elif kind in _FUNCTIONS and not re.search(r"implicit |instantiat|specializ", node.text):
                yield node
        path.append(node)


class Reader:
    def __init__(self, texts: Mapping[Path, str], class_of: Callable[[Place, str], str]) -> None:
        """`class_of` gives a method's class, by its line and its name, if the tree lacks it."""
        self._class_of = class_of
        self._lines = cache(lambda file: texts.get(Path(os.path.realpath(file)), "").split("\n"))

    def signatures(self, tree: Iterable[str]) -> list[Signature]:
        """Returns one for each function of the user's, however often it is declared."""
        found: dict[int, Signature] = {}
        for node in list(_functions(tree)):
            if signature := self._signature(node):
                before = found.pop(id(node.earlier), None)
                found[id(node)] = _merged(signature, before) if before else signature
        return list(found.values())

    def _is_users(self, place: Place) -> bool:
        return self._lines(place.file) != [""]

    def _around(self, place: Place) -> tuple[str, str]:
        """Returns some of the source before the place, and some from it on."""
        lines, at = self._lines(place.file), place.line - 1
        if at >= len(lines):
            return "", ""
        own = lines[at].encode(errors="surrogateescape")  # a column counts bytes
        before, after = (
            each.decode(errors="replace")
            for each in (own[: place.column - 1], own[place.column - 1 :])
        )
        following = "\n".join([after, *lines[at + 1 : at + 40]])
        return "\n".join([*lines[max(at - 3, 0) : at], before]), following[:_LONGEST]

    def _default(self, node: _Node, closing: str) -> str | None:
        source = self._around(node.places[-1])[1] if node.places else ""
        if not (start := re.match(r"\w*\s*(\[[^]]*\]\s*)*=", source)):
            return None
        tokens = tokenize(("(" if closing == ")" else "< ") + source[start.end() :])
        return spell(split_commas(tokens[1 : partner(tokens, 0)])[0]).strip()

    def _parameter(self, node: _Node) -> Parameter:
        if node.kind == "ParmVarDecl":
            typed = _TYPED.match(node.text)
            assert typed
            return Parameter(typed[2], typed[1], self._default(node, ")"), typed[3] or "")
        match = _OF_A_TEMPLATE.search(node.text)
        kind, pack, name = match.groups() if match else (None, None, "")
        return Parameter((kind or "typename") + (pack or ""), name, self._default(node, ">"))

    def _signature(self, node: _Node) -> Signature | None:
        parameters = [each for each in node.parts if each.kind == "ParmVarDecl"]
        places = [place for each in (*parameters, node) for place in each.places]
        place, typed = next(filter(self._is_users, places), None), _TYPED.match(node.text)
        if not (place and typed and typed[1]):
            return None
        is_template = node.outer and node.outer.kind == "FunctionTemplateDecl"
        scope, owner = _qualifiers(node.home if isinstance(node.home, _Node) else node.outer)
        if node.home == "":
            qualifier = self._class_of(place, typed[1]).split("::")
            scope, owner = (
                (scope, qualifier) if node.kind == "CXXMethodDecl" else (scope + qualifier, [])
            )
        specifiers = ["static"] if " static" in typed[4] else []
        specifiers += (
            _SPECIFIERS[each.kind]
            for each in node.parts
            if each.kind in _SPECIFIERS and "Implicit" not in each.text
        )
        macro = re.search(r"\b[A-Z_]+\(\s*(\w+)\s*\)\s*\(\s*$", self._around(place)[0])
        return Signature(
            typed[1],
            tuple(scope),
            tuple(owner),
            re.sub(r" ([*&]+)", r"\1", typed[2].partition("(")[0]).strip(),
            tuple(map(self._parameter, parameters)),
            tuple(map(self._parameter, node.outer.parts)) if is_template and node.outer else (),
            tuple(dict.fromkeys(specifiers)),
            bool(re.match(r"[^;{]*[{}]", self._around(node.places[-2])[1])),
            macro[1] if macro else None,
        )


def _qualifiers(node: _Node | None) -> tuple[list[str], list[str]]:
    """Returns the namespaces and the classes from the outermost to this one."""
    namespaces: list[str] = []
    classes: list[str] = []
    while node:
        if node.kind in ("NamespaceDecl", "CXXRecordDecl") and node.name:
            (namespaces if node.kind == "NamespaceDecl" else classes).insert(0, node.name)
        node = node.outer
    return namespaces, classes


def _merged(later: Signature, earlier: Signature) -> Signature:
    """Returns one signature from two declarations of a function.

    A header's declaration may be alone in having the defaults, the names, or `static`.
    """
    pairs = zip(later.parameters, earlier.parameters, strict=False)
    return replace(
        later,
        parameters=tuple(
            replace(own, name=own.name or other.name, default=own.default or other.default)
            for own, other in pairs
        ),
        specifiers=tuple(dict.fromkeys((*earlier.specifiers, *later.specifiers))),
        is_defined=later.is_defined or earlier.is_defined,
    )
