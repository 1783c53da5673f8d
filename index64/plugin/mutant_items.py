"""With --index64-mutate: one pytest item for each mutant."""

from collections.abc import Iterator, Sequence
from typing import Any

import pytest

from index64.backends import target_for
from index64.model.errors import Index64Error
from index64.model.mutants import Mutant
from index64.model.origin import Origin, origins_in
from index64.model.results import MutantResult
from index64.model.verdict import display_location
from index64.mutation.reasons import FILE_NAME, reason_for
from index64.plugin.outset import mutant_key, outset_of
from index64.plugin.reporting import MUTANT_PROPERTY
from index64.plugin.shared import OurItem, require_tools, shared
from index64.reports.schema import decode


class MutantItem(OurItem):
    def __init__(self, *, mutant: Mutant, origins: Sequence[Origin], **options: Any) -> None:
        super().__init__(**options)
        self.mutant = mutant
        self.origin, self.origins = origins[0], origins
        key = mutant_key(display_location(f"{mutant.file}:{mutant.line}"), mutant.change)
        self.finished = outset_of(self.config).finished.get(key)

    def runtest(self) -> None:
        ours = shared(self.config)
        try:
            if self.finished:
                result = decode(MutantResult, self.finished, "mutant")
            else:
                result = ours.trials(self.origin.operator).run(self.mutant, self.origins)
        except Index64Error as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        ours.send_result(self, MUTANT_PROPERTY, result)
        if result.status == "survived":
            advice = f"Add a size that catches it, or record why it is harmless in {FILE_NAME}."
            lines = [f"SURVIVED {result.location}: {result.change}", result.reason, advice]
            pytest.fail("\n  ".join(filter(None, lines)), pytrace=False)
        if result.status != "caught":
            pytest.skip(f"{result.status}: {result.reason}")


def mutant_items(parent: pytest.Collector, origins: Sequence[Origin]) -> Iterator[pytest.Item]:
    """Yields an item for each mutant of these operators.

    A shared header's mutant is one item. The other operators that use it get their turn too.
    """
    users: dict[Mutant, list[Origin]] = {}
    others = origins_in(origins[0].source) if origins else []
    for origin in dict.fromkeys([*origins, *others]):
        target = target_for(origin.operator, "cpu")
        require_tools(target)
        for mutant in target.mutants():
            if origin in origins or mutant in users:
                users.setdefault(mutant, []).append(origin)
    for mutant, sharers in users.items():
        reason_for(mutant)  # a damaged list of reasons is told once, at collection
        name = f"mutant[{mutant.name}]"
        yield MutantItem.from_parent(parent, name=name, mutant=mutant, origins=sharers)
