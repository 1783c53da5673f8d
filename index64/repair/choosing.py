"""Picks one edit for each faulty line, so that together they change few lines."""

from collections import Counter
from collections.abc import Mapping, Sequence

from index64.backends.widening import Proposal
from index64.repair.state import Line


def shared_first(choices: Mapping[Line, Sequence[Proposal]]) -> dict[Line, Proposal]:
    """Gives each line its first choice, unless another line's first would serve more of them.

    Say that one fault can only be mended by widening the alias `index_t`. That also mends
    `batch * params.stride`, so `batch` stays as it is. A proposal starts with the edit at its root.
    """
    wanted = {found[0][0] for found in choices.values()}
    served = Counter(root for found in choices.values() for root in wanted & {e[0] for e in found})
    return {line: max(found, key=lambda each: served[each[0]]) for line, found in choices.items()}
