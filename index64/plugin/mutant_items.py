"""With --index64-mutate: one pytest item for each mutant."""

from collections.abc import Iterator, Sequence
from typing import Any

import pytest

from index64.errors import Index64Error
from index64.kernels.toolchain import host_compiler
from index64.mutation.reasons import FILE_NAME, reason_for
from index64.mutation.sites import Mutant, mutants_of
from index64.operators import Kernel
from index64.origin import Origin, origins_in
from index64.plugin.reporting import MUTANT_PROPERTY
from index64.plugin.shared import OurItem, shared


class MutantItem(OurItem):
    def __init__(self, *, mutant: Mutant, origins: Sequence[Origin], **options: Any) -> None:
        super().__init__(**options)
        self.mutant = mutant
        self.origins = origins

    def runtest(self) -> None:
        ours = shared(self.config)
        try:
            result = ours.trials.run(self.mutant, self.origins)
        except Index64Error as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        ours.send(self, MUTANT_PROPERTY, result)
        if result.status == "survived":
            advice = f"Add a size that catches it, or record why it is harmless in {FILE_NAME}."
            lines = [f"SURVIVED {result.location}: {result.change}", result.reason, advice]
            pytest.fail("\n  ".join(filter(None, lines)), pytrace=False)
        if result.status != "caught":
            pytest.skip(f"{result.status}: {result.reason}")


def mutant_items(module: pytest.Module, origins: Sequence[Origin]) -> Iterator[pytest.Item]:
    """A shared header's mutant is one item. The other operators that use it get their turn too."""
    users: dict[Mutant, list[Origin]] = {}
    for origin in [*origins, *(each for each in origins_in(module.obj) if each not in origins)]:
        kernel = origin.operator.kernel
        if isinstance(kernel, Kernel) and not kernel.gpu_only:
            for mutant in mutants_of(kernel):
                if origin in origins or mutant in users:
                    users.setdefault(mutant, []).append(origin)
    for mutant, sharers in users.items():
        # A missing compiler and a damaged list of reasons are told once, at collection.
        host_compiler()
        reason_for(mutant)
        name = f"mutant[{mutant.name}]"
        yield MutantItem.from_parent(module, name=name, mutant=mutant, origins=sharers)
