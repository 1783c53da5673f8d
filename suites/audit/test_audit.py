"""What `index64 audit` hands to pytest."""

from typing import TYPE_CHECKING

from index64.suites.audit import RECORDS

if TYPE_CHECKING:
    from index64.cases import Case

OPERATORS = [record.operator() for record in RECORDS]


def index64_rerun(case: "Case") -> list[str]:
    return ["audit", case.origin.name, "-k", case.id]
