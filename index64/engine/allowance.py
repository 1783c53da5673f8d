"""How much time the quick tier gives to whole launches that confirm what a probe suspects."""

from dataclasses import dataclass

from index64.model.cases import Case
from index64.model.origin import Origin

_SECONDS_FOR_EACH_OPERATOR = 60.0
# Until a launch large enough to be timed says otherwise.
_SECONDS_FOR_EACH_ELEMENT = 4e-9
_TIMED_FROM = 2**23


@dataclass
class _Account:
    left: float = _SECONDS_FOR_EACH_OPERATOR
    rate: float = _SECONDS_FOR_EACH_ELEMENT
    has_failed: bool = False


class Allowance:
    def __init__(self) -> None:
        self._accounts: dict[Origin, _Account] = {}

    def _of(self, case: Case) -> _Account:
        return self._accounts.setdefault(case.origin, _Account())

    def objection(self, case: Case) -> str | None:
        account = self._of(case)
        if case.max_offset < _TIMED_FROM:
            return None
        if account.has_failed:
            return "no whole launch was made, since another size has already failed"
        if account.rate * case.max_offset > account.left:
            return "a whole launch would take too long for the quick tier"
        return None

    def spend(self, case: Case, seconds: float) -> None:
        account = self._of(case)
        account.left -= seconds
        if case.max_offset >= _TIMED_FROM:
            account.rate = seconds / case.max_offset

    def note_fault(self, case: Case) -> None:
        self._of(case).has_failed = True
