"""Checks generated pairs, and holds each verdict to the arithmetic.

python -m generated.trial FIRST_SEED COUNT, from tests/, prints each miss and then the counts.

Each twin, in each language, meets its aimed case, a few of its other sizes, and one at random.
"""

import random
import re
import sys
import tempfile
from bisect import bisect_left
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path
from unittest import mock

from faults.common import open_runner

from generated.kernels import Pair
from generated.languages import LANGUAGES, Triton
from index64.describe.request import Request
from index64.engine import selection
from index64.model.cases import all_cases
from index64.model.errors import Index64Error
from index64.model.origin import Origin
from index64.model.space import GAP, Aim

_PAIRS_IN_A_FILE, _LISTED_SIZES, _TRIES = 25, 2, 40
GOOD = ("true pass", "true alarm", "exact limit", "kernel passes", "kernel fails")


def _values(text, is_gapped=False):
    values = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", text)}
    return values | {"gap": (GAP - 1) * values.get("cols", 0)} if is_gapped else values


def _random_pins(pair, rng):
    """A size that lies at no boundary, with 2^28 to 2^35 elements."""
    pins = {name: rng.randint(1, 2 ** rng.randint(1, 12)) for name in pair.names}
    large = rng.choice(pair.names)
    others = pins.get("batch", 1) * pins["rows"] * pins["cols"]
    others = {"table": pins["cols"], "gap": pins["rows"]}.get(large, others // pins[large])
    return pins | {large: max(1, int(2 ** rng.uniform(28, 35)) // max(others, 1))}


def _cases(file, pair, call):
    def at(pins):
        where = tuple(f"{name}={value}" for name, value in pins.items())
        origin = Origin(Request(str(file), call, where, name="run"), "run")
        try:
            return [replace(case, probed=True) for case in all_cases(origin)]
        except Index64Error:
            return []  # more than --up-to

    rng, listed = random.Random(-pair.seed), at(pair.pins)
    pins = _random_pins(pair, rng)
    yield from [replace(listed[0], aim=Aim())] if listed else []
    yield from rng.sample(listed[1:], min(len(listed[1:]), _LISTED_SIZES))
    yield from [] if pair.declines(pins) else at(pins)[1:]


def can_break(pair, is_gapped):
    """Whether a search that shares nothing with index64's finds an allowed size that is wrong."""
    rng, free = random.Random(pair.seed), [name for name in pair.names if name not in pair.pins]

    def full(values):
        return values | {"gap": (GAP - 1) * values["cols"]} if is_gapped else values

    def is_refused(values):
        return pair.declines(values) or pair.nbytes(full(values)) > Request.up_to

    for _ in range(_TRIES):
        values = pair.pins | dict.fromkeys(free, 2)
        for name in rng.sample(free, len(free)):
            trials = range(2, 2**40)
            most = 1 + bisect_left(trials, True, key=lambda e: is_refused(values | {name: e}))
            values[name] = most if rng.random() < 0.6 else max(1, int(most ** rng.random()))
        if not is_refused(values) and pair.is_wrong(full(values)):
            return True
    return False


def _findings(pair, faulty, blamed, result):
    is_gapped = "as a view with rows" in (result.reason or "")
    values = _values(result.sizes, is_gapped)
    if pair.declines(values) or result.cause == "up_to":
        return
    has_its_data = result.id.endswith("aimed]") or not pair.needs_rare_data
    is_wrong = faulty and has_its_data and pair.is_wrong(values)
    if result.outcome not in ("passed", "failed"):
        yield "unsettled"
    elif result.outcome == "passed":
        yield "false pass" if is_wrong else "true pass"
    elif not is_wrong:
        yield "false alarm"
    else:
        yield "true alarm"
        if int((result.location or ":0").rpartition(":")[2]) not in blamed:
            yield "wrong line"
        if smallest := re.search(r"Smallest failing size: (.*); passes at(.*)", result.reason):
            fails, passes = (_values(each, is_gapped) for each in smallest.groups())
            is_exact = pair.is_wrong(fails) and not pair.is_wrong(passes)
            yield "exact limit" if is_exact else "wrong limit"


def _of_the_kernel(pair, faulty, language, aimed):
    """What the aimed case alone makes of the whole kernel."""
    if aimed.outcome == "failed":
        return "kernel fails"
    views = {False, pair.takes_views and language is Triton}
    if faulty and any(can_break(pair, each) for each in views):
        return "kernel falsely passes" if aimed.outcome == "passed" else "kernel partial"
    is_partial = aimed.outcome != "passed" or any(e.state == "unchecked" for e in aimed.operations)
    return "kernel partial" if is_partial else "kernel passes"


def trial(seeds, folder, languages=LANGUAGES):
    """Each finding, with its language, its pair and its result. No launch is run whole."""
    with (
        mock.patch.object(selection, "_USUAL", replace(selection._USUAL, confirm_limit=-1)),
        mock.patch("index64.engine.follow_up._families", return_value=[]),
    ):
        for start, language in product(range(0, len(seeds), _PAIRS_IN_A_FILE), languages):
            pairs = [Pair(seed) for seed in seeds[start : start + _PAIRS_IN_A_FILE]]
            text, file = language(pairs), Path(folder, f"pairs_{pairs[0].seed}.{language.suffix}")
            file.write_text("\n".join([*text.lines, ""]))
            with open_runner() as runner:
                for pair, faulty in product(pairs, (False, True)):
                    for case in _cases(file, pair, text.call(pair, faulty)):
                        result = runner.run(case)
                        found = [*_findings(pair, faulty, text.blamed[pair.seed], result)]
                        found += (
                            [_of_the_kernel(pair, faulty, language, result)] if case.aim else []
                        )
                        yield from ((each, language.__name__, pair, result) for each in found)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:3])
    counts, told = Counter(), set()
    with tempfile.TemporaryDirectory() as scratch:
        for finding, language, pair, result in trial(range(first, first + count), scratch):
            counts[language, finding] += 1
            if finding not in GOOD and (finding, language, pair.seed) not in told:
                told.add((finding, language, pair.seed))
                line = f"{pair.type} {pair.narrowed.name}{' in operands' * pair.in_operands}"
                print(f"{finding}: {language} seed {pair.seed}, {pair.kinds}, {line}")
                print(f"  {result.id} {result.outcome} at {result.sizes}: {result.reason}")
                unchecked = (each for each in result.operations if each.state == "unchecked")
                print(*(f"  {e.location}: {e.reason}\n" for e in unchecked), end="", flush=True)
    print(dict(sorted(counts.items())))
