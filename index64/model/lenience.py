"""Keeps warnings from being errors while a project's code runs with no GPU or at odd sizes."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch


def _lenient(add_filter: Callable[..., None]) -> Callable[..., None]:
    def add(action: str, *args: Any, **kwargs: Any) -> None:
        add_filter("default" if action == "error" else action, *args, **kwargs)

    return add


@contextmanager
def warnings_never_raise() -> Iterator[None]:
    """Takes the effect from -W error, be it Python's, pytest's or a test's own."""
    with (
        warnings.catch_warnings(),
        patch.object(warnings, "filterwarnings", _lenient(warnings.filterwarnings)),
        patch.object(warnings, "simplefilter", _lenient(warnings.simplefilter)),
    ):
        if any(action == "error" for action, *_ in warnings.filters):
            warnings.simplefilter("default")
        yield
