"""Applies -k to the entries of a project file before their cases are made, which takes long."""

import re
from itertools import product

import pytest
from _pytest.mark.expression import Expression

from index64.describe.entry import Entry
from index64.describe.sizes import WORDS_IN_NAMES

# Each word that a size's name may or may not hold doubles the work.
_MOST_OPEN_WORDS = 6


def may_match(keyword: str, entry: Entry, parent: pytest.Collector) -> bool:
    """Tells whether some case of the entry could match. It errs only by saying yes."""
    words = {each.lower() for each in re.findall(r"[^\s()]+", keyword)} - {"and", "or", "not"}
    around = [*(node.name for node in parent.listchain()), *parent.keywords, f"{entry.name}["]
    sure = {word for word in words if any(word in each.lower() for each in around)}
    spelled = (entry.call, entry.grid, entry.block, entry.shared, *entry.where, *WORDS_IN_NAMES)
    numbered = (f"total{number}" for number in range(entry.call.count("[")))
    vocabulary = " ".join([*map(str, spelled), *numbered]).lower()

    def may_be_in_an_id(word: str) -> bool:
        head, bracket, rest = word.rpartition("[")
        is_after_name = not bracket or "[" in head or str(entry.name).lower().endswith(head)
        return is_after_name and all(part in vocabulary for part in re.split(r"[\W_]+", rest))

    uncertain = sorted(filter(may_be_in_an_id, words - sure))
    if not words or len(uncertain) > _MOST_OPEN_WORDS:
        return True
    try:
        expression = Expression.compile(keyword.lstrip())
    except Exception:  # pytest tells of that itself
        return True

    def matches(held: tuple[bool, ...]) -> bool:
        true = sure | {word for word, is_held in zip(uncertain, held, strict=True) if is_held}
        return expression.evaluate(lambda word, /, **_: word.lower() in true)

    return any(map(matches, product((True, False), repeat=len(uncertain))))
