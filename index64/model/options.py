"""An option is declared once, as a field of a dataclass. Each front end is made from that."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any


@dataclass(frozen=True)
class Option:
    """Declares an option. The default False makes it a switch, and a tuple lets it be repeated."""

    default: Any
    flag: str
    metavar: str | None
    help: str
    choices: Sequence[str] = ()
    parse: Callable[[str], Any] = str
    spell: Callable[[Any], str] = str

    @property
    def repeats(self) -> bool:
        return isinstance(self.default, tuple)


def option(*arguments: Any, **keywords: Any) -> Any:
    declared = Option(*arguments, **keywords)
    return field(default=declared.default, metadata={"option": declared})


def options_of(holder: Any) -> dict[str, Option]:
    return {each.name: each.metadata["option"] for each in fields(holder) if each.metadata}


def parsed(holder: Any, typed: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the values of those of the holder's options that were typed."""
    values: dict[str, Any] = {}
    for name, each in options_of(holder).items():
        if (text := typed.get(name)) not in (None, False, ()):
            values[name] = tuple(text) if each.repeats else text is True or each.parse(text)
    return values


def spelled(holder: Any) -> Iterator[list[str]]:
    """Yields the flag and the text of each option that is not at its default."""
    for name, each in options_of(holder).items():
        if (value := getattr(holder, name)) != each.default:
            for item in value if each.repeats else [value]:
                yield [each.flag] if item is True else [each.flag, each.spell(item)]


def joined(holder: Any, prefix: str) -> list[str]:
    """Returns each option as one word, since xdist wants to copy any word that names a file to its
    gateways.
    """
    return [prefix + "=".join(words).removeprefix("--") for words in spelled(holder)]
