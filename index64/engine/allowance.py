"""Which cases of the quick tier may get a whole launch, to confirm what a probe suspects."""

from functools import cache

from index64.model.cases import Case, all_cases
from index64.model.origin import Origin

# In elements: about a minute of whole launches for each operator, and what costs next to nothing.
_FOR_EACH_OPERATOR, _FREE = 2**34, 2**23
_TELLING = ("past_int32", "past_uint32")


@cache
def _allowed(origin: Origin) -> set[int]:
    """Returns the sizes that show most faults, and then the cheapest, as far as they fit."""
    cases = [each for each in all_cases(origin) if each.size.tier != "small"]
    allowed, left = set(), _FOR_EACH_OPERATOR
    for each in sorted(cases, key=lambda e: (not e.size.name.endswith(_TELLING), e.max_offset)):
        if each.max_offset <= left // 2:
            allowed.add(each.size_index)
            left -= each.max_offset
    return allowed


def objection(case: Case) -> str | None:
    """Says why the case gets none. That depends on no clock, and on no other case's result."""
    if case.max_offset < _FREE or case.size_index in _allowed(case.origin):
        return None
    return "a whole launch would take too long for the quick tier"
