"""Finds each place where a source says that an integer is 64-bit, and narrows it in a copy."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from index64.backends.cuda.source.files import read_tree
from index64.backends.cuda.source.tokens import Token, tokenize
from index64.emulator.build.store import cache_folder, use
from index64.model.mutants import Mutant
from index64.model.operators import Kernel
from index64.reports.files import write_atomically

NARROW_TYPES = ("int", "unsigned")

_WIDE = {"int64_t", "uint64_t", "size_t", "ssize_t", "ptrdiff_t", "long"}
# What people call the template parameter or alias that stands for the index type.
_INDEX_TYPE = re.compile(r"(index|idx|offset|count)_?(t|type)?", re.IGNORECASE)


def _declares_a_number(tokens: Sequence[Token], at: int) -> bool:
    """Tells whether an `auto` could be an integer: it declares one plain name, and not a lambda."""
    name, follower, first = (token.text for token in [*tokens[at + 1 : at + 4], *tokens[:3]][:3])
    return name.isidentifier() and follower in ("=", ",", ")", ":") and first != "["


def _wide_types(tokens: Sequence[Token], index_types: set[str]) -> Iterator[tuple[Token, Token]]:
    """Yields the first and the last token of each 64-bit type."""
    words = ["", "", *(token.text for token in tokens), "", ""]
    for at, token in enumerate(tokens):
        before, after = words[at + 1], words[at + 3]
        if token.text in _WIDE and before != "long" and after != "double":
            first = at - 2 if words[at : at + 2] == ["std", "::"] else at - (before == "unsigned")
            last = at + (after == "long")
            yield tokens[first], tokens[last + (token.text == "long" and words[last + 3] == "int")]
        elif (token.text in index_types and before not in ("typename", "class", "using")) or (
            token.text == "auto" and _declares_a_number(tokens, at)
        ):
            yield token, token


def _tree(kernel: Kernel) -> dict[Path, str]:
    return read_tree(Path(kernel.source), map(Path, kernel.include_dirs))


def mutants_of(kernel: Kernel) -> Iterator[Mutant]:
    """Yields each narrowing in the kernel's source, and in the local headers that it includes."""
    texts = _tree(kernel)
    tokens = {file: tokenize(text) for file, text in texts.items()}
    index_types = {
        name.text
        for each in tokens.values()
        for keyword, name in pairwise(each)
        if keyword.text in ("typename", "class", "using") and _INDEX_TYPE.fullmatch(name.text)
    }
    for file, text in texts.items():
        for first, last in _wide_types(tokens[file], index_types):
            line_start = text.rfind("\n", 0, first.start) + 1
            rest = text[last.end :].partition("\n")[0].partition("//")[0]
            site = " ".join(f"{text[line_start : first.start]}@{rest}".split())
            column, old = first.start - line_start + 1, text[first.start : last.end]
            for new in NARROW_TYPES:
                yield Mutant(file, first.line, column, first.start, last.end, old, new, site)


def mutated(kernel: Kernel, mutant: Mutant) -> Kernel:
    """Returns the kernel in a copy of its files.

    The same mutant gets the same copy, and so its build.
    """
    texts = _tree(kernel)
    texts[mutant.file] = mutant.applied_to(texts[mutant.file])
    folders = [Path(folder) for folder in kernel.include_dirs]
    common = Path(os.path.commonpath([*(file.parent for file in texts), *folders]))
    root = cache_folder() / f"mutant-{hashlib.sha256(ascii(texts).encode()).hexdigest()[:24]}"
    use(root)
    for file, content in texts.items():
        copy = root / file.relative_to(common)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if not copy.exists():
            write_atomically(copy, content)
    return replace(
        kernel,
        source=root / Path(kernel.source).relative_to(common),
        include_dirs=[root / folder.relative_to(common) for folder in folders],
    )
