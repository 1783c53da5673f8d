"""What a test needs of the machine."""

from importlib.util import find_spec

import pytest

HAS_CLANG = find_spec("ziglang") is not None
needs_clang = pytest.mark.skipif(not HAS_CLANG, reason="it needs the clang in the ziglang wheel")


def needing_clang(names, these):
    return [pytest.param(name, marks=[needs_clang] * (name in these)) for name in names]
