"""A program that grows the operators of torch's OpInfo list, and leaves a file for each.

Importing that list changes torch's settings, so no process that runs cases does it.
"""

import importlib.util
import math
import multiprocessing
import os
import pickle
import signal
import sys
import unittest
import warnings
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from index64.suites.audit.grown.form import Form
from index64.suites.audit.grown.guesses import NoText, guesses
from index64.suites.audit.grown.trial import backward_of, confirm, settled

_FLOATS = (torch.bfloat16, torch.float16, torch.float32)
_INTEGERS = (torch.uint8, torch.int8, torch.bool, torch.int16, torch.int32, torch.int64)
_MOST_SAMPLES, _MOST_GUESSES, _MOST_FORMS, _MOST_CRASHES, _SECONDS = 60, 80, 3, 6, 60


def _op_db() -> Sequence[Any]:
    if not importlib.util.find_spec("expecttest"):
        # torch's tests derive a class from it, of which no use is made here.
        sys.modules["expecttest"] = module = ModuleType("expecttest")
        vars(module)["TestCase"] = unittest.TestCase
    from torch.testing._internal.common_methods_invocations import op_db

    return op_db


def _function(op: Any) -> str | None:
    for text in (f"torch.{op.name.removeprefix('torch.')}", f"torch.Tensor.{op.name}"):
        with suppress(AttributeError):
            if callable(eval(text)):
                return text
    return None


def _guesses(op: Any, function: str, samples: Sequence[Any], is_inner: bool) -> Iterator[Form]:
    for sample in samples:
        args = [sample.input, *sample.args]
        # OpInfo puts the tensor first, even where the function takes it second.
        is_turned = op.name.removeprefix("special.") in ("where", "polygamma")
        args[:2] = args[1::-1] if is_turned else args[:2]
        with suppress(NoText):
            yield from guesses(function, args, sample.kwargs, is_inner)


class _Search:
    """Each guess is noted in a file first, so that after a crash it is not made again."""

    def __init__(self, notes: Path) -> None:
        self._notes = notes
        self._crashed = notes.read_text().split() if notes.exists() else []
        self.why: list[str] = []

    def best(self, tried: Iterable[Form]) -> Form | None:
        best, rank, count = None, (True, math.inf), 0
        for guess in islice(tried, _MOST_GUESSES):
            if (key := str(zlib.crc32(guess.code.encode()))) in self._crashed:
                continue
            self._notes.write_text(" ".join([*self._crashed, key]))
            try:
                if not (outcome := settled(guess)):
                    self.why.insert(0, "no slice of its result is its result for that slice")
                    continue
                form, varies = outcome
                # The fewer elements to a step, the longer the axis itself can be.
                if (not varies, form.unit) < rank:
                    confirm(form)
                    best, rank = form, (not varies, form.unit)
            except Exception as error:  # most guesses are calls that torch rejects
                self.why.append(f"no grown sample runs: {' '.join(str(error).split())[:120]}")
                continue
            if (count := count + varies) >= _MOST_FORMS or rank == (False, 1):
                break
        return best


def forms_of(op: Any, notes: Path) -> dict[str, Form] | str:
    """By their labels, or else why there are none."""
    function, usable, search = _function(op), op.supported_dtypes("cpu"), _Search(notes)
    floats, integers = ([e for e in kind if e in usable][:1] for kind in (_FLOATS, _INTEGERS))
    if not function:
        return "torch has no function of that name to call"
    # torch 2.11 does not say.
    if getattr(op, "has_nondeterministic_output", "empty" in op.name):
        return "its result is not repeatable"
    if not floats + integers:
        return "it takes no real dtype on the CPU"

    def samples(dtype: torch.dtype) -> list[Any]:
        torch.manual_seed(0)
        return list(islice(op.sample_inputs("cpu", dtype), _MOST_SAMPLES))

    usual = samples((floats + integers)[0])
    forms = {
        label: form
        for label in ("outer", "inner")
        if (form := search.best(_guesses(op, function, usual, label == "inner")))
    }
    least = min((each.bytes_for_an_element for each in forms.values()), default=math.inf)
    for label, form in list(forms.items()) if op.supports_autograd and floats else ():
        if gradient := search.best([backward_of(form)]):
            forms[f"backward_{label}"] = gradient
    if floats and integers and integers[0].itemsize == 1:
        narrow = search.best(_guesses(op, function, samples(integers[0]), False))
        forms |= {"bytes": narrow} if narrow and narrow.bytes_for_an_element < least else {}
    return forms or next(iter(search.why), "no sample has a tensor that could grow")


def _name(op: Any) -> str:
    parts = ["torch", op.name.removeprefix("torch."), op.variant_test_name]
    return ".".join(filter(None, parts))


def main(folder: Path, names: Sequence[str]) -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    ops = {_name(each): each for each in _op_db()}

    def write(name: str, found: object) -> None:
        (draft := folder / f"{name}.draft").write_bytes(pickle.dumps(found))
        draft.replace(folder / f"{name}.forms")

    def left(part: Sequence[str]) -> list[str]:
        return [each for each in part if not (folder / f"{each}.forms").exists()]

    def grow(part: Sequence[str]) -> None:
        for name in part:
            print(name, flush=True)
            signal.alarm(_SECONDS)
            write(name, forms_of(ops[name], folder / f"{name}.notes"))

    def share(part: Sequence[str]) -> None:
        """A guess may crash torch. Another process then goes on."""
        crashes: Counter[str] = Counter()
        while left(part):
            (child := forking.Process(target=grow, args=[left(part)])).start()
            child.join()
            for name in left(part)[:1]:
                crashes[name] += 1
                if crashes[name] >= _MOST_CRASHES or child.exitcode != -signal.SIGSEGV:
                    write(name, "trying its samples crashed, raised or took too long")

    forking, cores = multiprocessing.get_context("fork"), len(os.sched_getaffinity(0))
    missing = left([each for each in ops if each in names or not names])
    sharers = [forking.Process(target=share, args=[missing[at::cores]]) for at in range(cores)]
    for each in sharers:
        each.start()
    for each in sharers:
        each.join()
    (folder / "names").write_text("\n".join(ops))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
