"""Checks generated pairs, and holds each verdict to the arithmetic.

python -m generated.trial FIRST_SEED COUNT, from tests/, prints each miss and then the tally.
"""

import random
import re
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path
from unittest import mock

from faults.common import open_runner

from generated.kernels import Pair
from generated.languages import LANGUAGES
from index64.describe.request import Request
from index64.model.cases import all_cases
from index64.model.errors import Index64Error
from index64.model.origin import Origin

_PAIRS_IN_A_FILE, _PINNED_SIZES = 10, 4


def _values(text):
    return {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", text)}


def _random_pins(pair):
    """Sizes that lie at no boundary, with 2^28 to 2^35 elements."""
    rng = random.Random(-pair.seed)
    for _ in range(_PINNED_SIZES):
        pins = {name: rng.randint(1, 2 ** rng.randint(1, 12)) for name in pair.names}
        large = rng.choice(pair.names)
        others = pins.get("batch", 1) * pins["rows"] * pins["cols"]
        others = {"table": pins["cols"], "gap": pins["rows"]}.get(large, others // pins[large])
        yield pins | {large: max(1, int(2 ** rng.uniform(28, 35)) // max(others, 1))}


def _cases(file, pair, call):
    for pins in (pair.pins, *_random_pins(pair)):
        where = tuple(f"{name}={value}" for name, value in pins.items())
        try:
            cases = list(all_cases(Origin(Request(str(file), call, where, name="run"), "run")))
        except Index64Error:
            continue  # more than --up-to
        yield from (replace(case, probed=True) for case in cases[1:])


def _findings(pair, faulty, blamed, result):
    values = _values(result.sizes)
    if pair.declines(values):
        return
    is_wrong = faulty and pair.is_wrong(values)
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
        if smallest := re.search(r"Smallest failing size.*", result.reason):
            fails, _, passes = map(_values, smallest[0].partition("; passes at"))
            is_next = sum(fails.values()) - sum(passes.values()) == 1
            is_exact = pair.is_wrong(fails) and is_next and not pair.is_wrong(passes)
            yield "exact limit" if is_exact else "wrong limit"


def trial(seeds, folder, languages=LANGUAGES):
    """Each finding, with its language, its pair and its result. No launch is run whole."""
    with (
        mock.patch("index64.engine.runner._CONFIRM_LIMIT", -1),
        mock.patch("index64.engine.follow_up._MOST_ACCESSES", 2**40),
        open_runner() as runner,
    ):
        for start in range(0, len(seeds), _PAIRS_IN_A_FILE):
            pairs = [Pair(seed) for seed in seeds[start : start + _PAIRS_IN_A_FILE]]
            for language in languages:
                text, file = language(pairs), Path(folder, f"pairs_{start}.{language.suffix}")
                file.write_text("\n".join([*text.lines, ""]))
                for pair, faulty in product(pairs, (False, True)):
                    for result in map(runner.run, _cases(file, pair, text.call(pair, faulty))):
                        for finding in _findings(pair, faulty, text.blamed[pair.seed], result):
                            yield finding, language.__name__, pair, result


GOOD = ("true pass", "true alarm", "exact limit")

if __name__ == "__main__":
    first, count = map(int, sys.argv[1:3])
    tally, told = Counter(), set()
    with tempfile.TemporaryDirectory() as scratch:
        for finding, language, pair, result in trial(range(first, first + count), scratch):
            tally[language, finding] += 1
            if finding not in GOOD and (finding, language, pair.seed) not in told:
                told.add((finding, language, pair.seed))
                line = f"{pair.type} {pair.narrowed.name}{' in operands' * pair.in_operands}"
                print(
                    f"{finding}: {language} seed {pair.seed}, {pair.kinds}, {line}, {result.sizes}"
                )
                print(f"  {result.outcome}: {result.reason}", flush=True)
    print(dict(sorted(tally.items())))
