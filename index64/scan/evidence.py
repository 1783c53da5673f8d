"""All the recorded calls of one form, in which sizes that are tied change together."""

import re
from collections.abc import Iterable

from index64.model.noted import NotedCall, NotedTensor
from index64.scan.draft import Draft, Slot, leaves_of, sizes_of

_WEIGHT = re.compile(r"^w\d?$|^w_|weight|bias|filter|running_", re.IGNORECASE)
# With more axes these are gates, which have a value for each token.
_VECTOR_WEIGHT = re.compile(r"gamma|beta", re.IGNORECASE)


class Evidence:
    def __init__(self, draft: Draft, calls: Iterable[NotedCall]) -> None:
        self._draft = draft
        alike = [each for each in calls if sizes_of(each).keys() == draft.sizes.keys()]
        self._leaves = list(map(leaves_of, [draft.call, *alike]))
        self._sizes = list(map(sizes_of, [draft.call, *alike]))

    @property
    def count(self) -> int:
        """Gives the number of calls, which is the length of each series."""
        return len(self._sizes)

    def series(self, slot: Slot) -> tuple[int, ...]:
        """Returns the slot's size in each call, the draft's first."""
        return tuple(each[slot] for each in self._sizes)

    def tensors(self, leaf: int) -> list[NotedTensor]:
        values = (each[leaf].value for each in self._leaves)
        return [each for each in values if isinstance(each, NotedTensor)]

    def is_weight(self, leaf: int) -> bool:
        name, value = self._draft.leaves[leaf]
        if not isinstance(value, NotedTensor):
            return False
        is_vector = len(value.shape) == 1 and _VECTOR_WEIGHT.search(name)
        return bool(value.is_parameter or _WEIGHT.search(name) or is_vector)
