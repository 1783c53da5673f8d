"""The module that `index64 check` hands to pytest. Workers import it again to find the operator."""

from index64.cases import Case
from index64.check.operator import make_operator
from index64.check.request import Request

_request = Request.from_environment()
operators = [make_operator(_request)] if _request else []


def index64_rerun(case: Case) -> list[str]:
    assert _request
    return _request.arguments(case.size.params)
