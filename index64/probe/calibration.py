"""Small versions of a case, which show how its kernel behaves where nothing can overflow."""

from dataclasses import replace

from index64.model.cases import Case

_MOST_ELEMENTS = 2**18


def small_versions(case: Case) -> list[Case]:
    """Returns up to two small cases, whose extents divide by the same powers of two as the case's.

    A kernel that drops a ragged tail then drops it at both sizes, and is not blamed for it.
    """
    case, extent = replace(case, miniature=True), case.present_extent
    found: list[Case] = []
    for modulus in (4096, 1024, 256, 64, 16, 4, 2, 1):
        extents = [extent % modulus + step * modulus for step in (1, 2)]
        resized = [case.resized(small) for small in extents if small < extent]
        found = [small for small in resized if small] or found
        if found and all(small.max_offset < _MOST_ELEMENTS for small in found):
            return found
    return [small for small in found if small.max_offset < 16 * _MOST_ELEMENTS]
