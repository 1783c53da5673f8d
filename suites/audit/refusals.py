"""Tells torch's clean refusals from its faults, by the words of the error."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from index64 import Refused, Unsupported

# Checked first: these may mention a size or a limit too, and are never clean.
_NOT_CLEAN = re.compile(
    r"INTERNAL ASSERT|(CUDA|HIP|XPU) error|illegal (memory|address)|device-side assert"
    r"|invalid (configuration|argument)|out of memory|allocate|bad_alloc|out of bounds"
    r"|negative dimension|Storage size calculation|(?<![\w^])-\d{5,}",
    re.IGNORECASE,
)
_LACKING = re.compile(r"not implemented for ['\"]|Could not run '.*' with arguments from")
_SIZE_LIMIT = re.compile(
    r"32[- ]?bit|INT_MAX|INT32_MAX|>::max\(\)|2\^31|2\*\*31|214748364[78]"
    r"|too (large|big|many elements)|integer out of range|to type int\w* without overflow"
    r"|exceeds? the (maximum|limit)|more than \w+ elements",
    re.IGNORECASE,
)


@contextmanager
def classified() -> Iterator[None]:
    """Raises Refused for a size limit and Unsupported for a missing kernel, in torch's words."""
    try:
        yield
    except (RuntimeError, ValueError) as error:
        words = str(error).strip()
        headline = words.partition("\n")[0]
        if _LACKING.search(headline):
            raise Unsupported(headline) from error
        if _SIZE_LIMIT.search(headline) and not _NOT_CLEAN.search(words):
            raise Refused(headline) from error
        raise
