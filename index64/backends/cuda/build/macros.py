"""Keeps a project's macros from rewriting our headers."""

import re
from collections.abc import Iterable, Sequence

_DEFINED = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)", re.MULTILINE)


def may_clash(macro: str) -> bool:
    """Tells whether a macro might rename something in our headers.

    Our headers' own names look like `T` or `size`. No macro that configures a header does.
    """
    return "_" not in macro and (len(macro) <= 2 or not macro.isupper())


def clashing(texts: Iterable[str], defines: Iterable[str]) -> list[str]:
    defined = {name for text in texts for name in _DEFINED.findall(text)}
    return sorted(filter(may_clash, defined | {re.split("[=(]", each)[0] for each in defines}))


def without(names: Sequence[str], lines: Iterable[str]) -> list[str]:
    hide = (f'#pragma push_macro("{name}")\n#undef {name}' for name in names)
    return [*hide, *lines, *(f'#pragma pop_macro("{name}")' for name in names)]
