"""Searches a call's sizes for those that drive each narrow operation furthest.

An index is nearly always a sum of products of sizes, and so is each limit on them. In logarithms a
product is largest at a corner of what the limits allow. So the search visits the corners. It then
looks for sizes that run other code, and visits the corners of what keeps that code running. Last
it trades one name for another while that drives some operation further.

Take `row * cols` in an `int`, with a grid of `rows` blocks and 256 GiB to spend. Raising `rows`
first ends at the grid's limit, and raising `cols` first at what its own type holds. Both corners
take the product past 2^31, so that line is a suspect. The point is then shrunk towards ordinary
proportions, and a probe there gives the verdict.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations, product
from typing import NamedTuple

from index64.model.space import Point, SizeSpace
from index64.probe import thresholds
from index64.probe.options import Sampling
from index64.probe.thresholds import Threshold
from index64.probe.tracer import Comparison, NarrowOperation, Site

LARGEST_SIZE = 2**40
# All work is limited by counts, so that a loaded machine comes to the same result.
_MOST_SURVEYS, _MOST_ORDERS, _MOST_THRESHOLDS, _MOST_ALGORITHMS = 400, 24, 256, 32
_MOST_LAUNCHES = 2**22
# A launcher that loops over chunks runs torch's operators by the hundred, at a millisecond each.
# Only such long runs count towards the most.
_MOST_WORK, _MUCH_WORK = 2**14, 256
_STOPS_ON_THE_WAY = (0.25, 0.5, 0.7, 0.85)
_TRADES = (16, 4096)
# An operation whose peak stays below this is too far from any limit for a trade to matter.
_WORTH_TRADING = 2**16
# An operation that stays below the one, where a name is past the other, does not grow with it.
_FLAT, _LARGE = 2**8, 2**16
# Steps of this length keep a size's remainder by 3 and by each power of two up to 256.
_PERIOD = 768
# A call that goes wrong with fewer elements than this has no fault of width.
_SMALL = 2**24

# The operations that tell some sizes from others, since not every corner runs them.
Algorithm = frozenset[Site]
_ANY: Algorithm = frozenset()


class _Precision(NamedTuple):
    """Says how closely a corner is looked for."""

    # A bound of the call costs no run to find. A guard of the launcher costs one for each step.
    steps_to_a_bound: int
    steps_to_a_guard: int
    # A peak above this share of its limit may still pass it at the exact corner.
    near: float
    # Whether the sizes on the way are far apart, and their algorithms are still to be visited.
    explores: bool = False


_ROUGH = _Precision(6, 2, 1 / 3, explores=True)
_PRECISIONS = _ROUGH, _Precision(12, 7, 0.9), _Precision(64, 64, 1)


@dataclass(frozen=True)
class Survey:
    """Holds what the corners of each grid show at one size."""

    # The launcher took the size, and its tensors fit.
    is_admitted: bool
    operations: Sequence[NarrowOperation] = ()
    # By its line, each sign of a fault, and whether that is more than a branch that a loss decides.
    suspects: Mapping[str, bool] = field(default_factory=dict)
    # Why operations may have been kept from their peak, if they may.
    why_incomplete: str | None = None
    reached: int = 0
    comparisons: Sequence[Comparison] = ()
    # Those that the launcher made and that did not run. Each still takes microseconds.
    launches: int = 0
    # How many of torch's operators the launcher ran, with their like in code that was compiled.
    work: int = 0

    @cached_property
    def peaks(self) -> dict[Site, int]:
        peaks: dict[Site, int] = {}
        for each in self.operations:
            if each.peak is not None:
                peaks[each.site] = max(each.peak, peaks.get(each.site, 0))
        return peaks


# Runs the call at a point, with the corners of each grid, only its last block or none.
Surveying = Callable[[Point, Sampling], Survey]


def _rounded(size: float) -> int:
    """Returns it with only its first three bits, since launchers often take only multiples."""
    whole = max(1, round(size))
    spare = max(0, whole.bit_length() - 3)
    return whole >> spare << spare


def _last_true(low: int, high: int, holds: Callable[[int], bool], steps: int = 64) -> int:
    """Bisects between a value that holds and one that does not."""
    while high - low > 1 and (steps := steps - 1) >= 0:
        middle = (low + high) // 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low


def _edge(least: int, past: int, holds: Callable[[int], bool], steps: int) -> int:
    """Returns about the last size that holds: its power of two, and then so many more bits."""
    first, last = least.bit_length() - 1, (past - 1).bit_length()
    # Where other names have used up the room, not even the next power holds.
    has_room = first + 1 < last and holds(2 << first)
    power = _last_true(first + 1, last, lambda bits: holds(1 << bits)) if has_room else first
    low, high = max(least, 1 << power), min(past, 2 << power)
    # Many limits lie just under a power of two.
    if high - 1 > low and holds(high - 1):
        return high - 1
    return _last_true(low, high, holds, steps)


class _Exhausted(Exception):
    """Ends a search that has spent its work on long loops of torch's operators, or on long code."""


class Search:
    """The surveys of one call, with one layout of its inputs."""

    def __init__(self, space: SizeSpace, surveying: Surveying, constants: Sequence[int]) -> None:
        """Starts a search. `constants` are those that unwatched code compares something with."""
        self._space, self._surveying, self._constants = space, surveying, constants
        self._raises: dict[tuple[object, ...], Point] = {}
        self._quick_surveys: dict[tuple[object, ...], tuple[Point, Survey]] = {}
        self._launcher_surveys: dict[tuple[object, ...], tuple[Point, Survey]] = {}
        self._surveys: dict[tuple[object, ...], tuple[Point, Survey]] = {}
        self.starts = [each for each in space.starts() if space.allows(each)]
        # The points past which no name can grow. The first has ordinary proportions.
        self.corners: list[Point] = []
        # The operations that could perhaps be driven further when the search ended.
        self.unfinished: set[Site] = set()
        self._work_left = _MOST_WORK

    @property
    def is_exhausted(self) -> bool:
        return self._work_left < 0

    @property
    def surveys(self) -> Iterable[tuple[Point, Survey]]:
        return self._surveys.values()

    def survey(self, point: Point) -> Survey:
        if (key := tuple(point.values())) not in self._surveys:
            self._surveys[key] = point, self._surveying(point, Sampling.CORNERS)
        return self._surveys[key][1]

    def _quick_survey(self, point: Point, sampling: Sampling = Sampling.LAST_BLOCK) -> Survey:
        if not self._space.allows(point):
            return Survey(False)
        kept = self._quick_surveys if sampling is Sampling.LAST_BLOCK else self._launcher_surveys
        if (key := tuple(point.values())) not in kept:
            if self.is_exhausted:
                raise _Exhausted
            kept[key] = point, (survey := self._surveying(point, sampling))
            if survey.work > _MUCH_WORK:
                self._work_left -= survey.work
        return kept[key][1]

    def _admits(self, point: Point, algorithm: Algorithm = _ANY, explores: bool = True) -> bool:
        """Tells whether the launcher takes the point, and runs that algorithm there.

        A point that explores has a block run in any case, which may show a new algorithm.
        """
        needs_block = algorithm or explores or tuple(point.values()) in self._quick_surveys
        if needs_block or (quick := self._quick_survey(point, Sampling.NO_BLOCK)).why_incomplete:
            quick = self._quick_survey(point)
        # A size that fails or cannot be probed must not pass for one that is refused.
        if not quick.is_admitted and (quick.suspects or quick.why_incomplete):
            self._surveys.setdefault(tuple(point.values()), (point, quick))
        return quick.is_admitted and algorithm <= quick.peaks.keys()

    def _furthest(
        self,
        at: Callable[[int], Point],
        least: int,
        precision: _Precision,
        algorithm: Algorithm = _ANY,
    ) -> Point:
        """Returns the last point of a family that the launcher admits, and gives that algorithm."""

        def holds(size: int) -> bool:
            return self._admits(at(size), algorithm, precision.explores)

        steps = precision.steps_to_a_bound
        most = _edge(least, LARGEST_SIZE + 1, lambda size: self._space.allows(at(size)), steps)
        if most == least or holds(most):
            return at(most)
        # Mostly it is the results that do not fit, and they are about as large as the arguments.
        if (near := 1 << most.bit_length() >> 2) > least and holds(near):
            least = near
        return at(_edge(least, most, holds, precision.steps_to_a_guard))

    def _raised(
        self, point: Point, name: str, precision: _Precision, algorithm: Algorithm = _ANY
    ) -> Point:
        def with_remainder(periods: int) -> Point:
            return {**point, name: least + (periods - 1) * _PERIOD}

        if (key := (*point.values(), name, precision, algorithm)) not in self._raises:
            least = int(point[name])
            found = [self._furthest(lambda e: {**point, name: e}, least, precision, algorithm)]
            if algorithm:
                found.append(self._furthest(with_remainder, 1, precision, algorithm))
            self._raises[key] = max(found, key=lambda each: each[name])
        return self._raises[key]

    def _corner(self, start: Point, order: Sequence[str], algorithm: Algorithm = _ANY) -> Point:
        """Raises each name in turn, and again more closely while some peak is near its limit."""
        for precision in _PRECISIONS:
            point = start
            for name in order:
                point = self._raised(point, name, precision, algorithm)
            peaks = product(self.survey(point).peaks.values(), (2**31, 2**32))
            if not any(limit * precision.near < peak < limit for peak, limit in peaks):
                break
        return point

    def _balanced(self, start: Point, algorithm: Algorithm = _ANY) -> Point:
        def scaled(factor: int) -> Point:
            return {**start, **{name: start[name] * factor for name in self._space.free}}

        return self._furthest(scaled, 1, _ROUGH, algorithm)

    def _between(self, low: Point, high: Point, share: float) -> Point:
        def size(name: str) -> int:
            wanted = _rounded(low[name] ** (1 - share) * high[name] ** share)
            return int(min(max(wanted, min(low[name], high[name])), max(low[name], high[name])))

        return {**low, **{name: size(name) for name in self._space.free}}

    def _orders(self) -> list[Sequence[str]]:
        names = self._space.free
        if math.factorial(len(names)) <= _MOST_ORDERS:
            return list(permutations(names))
        pairs = list(permutations(names, 2))[: 2 * _MOST_ORDERS]
        return [(*pair, *(each for each in names if each not in pair)) for pair in pairs]

    def run(self) -> None:
        """Searches until nothing goes further, or the work is spent."""
        try:
            self._search()
        except _Exhausted:
            self.unfinished |= self._best().keys()

    def _search(self) -> None:
        starts = [each for each in self.starts if self.survey(each).is_admitted]
        ways = [(starts[0], self._balanced(starts[0]))] if starts else []
        self.corners += (corner for _, corner in ways)
        for start, order in product(starts, self._orders()):
            self.corners.append(self._corner(start, order))
            ways.append((start, self.corners[-1]))
        for start, corner in ways[: 1 + 2 * len(self._space.free)]:
            for stop in (start, *(self._between(start, corner, e) for e in _STOPS_ON_THE_WAY)):
                self._admits(stop)
        if starts:
            self._visit_algorithms(starts[0])
        self._trade()

    def _thresholds(self, start: Point) -> Iterator[Threshold]:
        """Yields each once. A survey of one may meet comparisons that lead to more."""
        found = [
            *thresholds.of_remainders(self._space, start),
            *thresholds.of_constants(self._space, start, self._constants),
        ]
        tried: set[object] = set()
        while len(tried) < _MOST_THRESHOLDS:
            runs = [(point, each.comparisons) for point, each in self._quick_surveys.values()]
            found += thresholds.of_comparisons(self._space, runs, self.corners[0])
            by_key = {(*each.point.values(), each.name): each for each in found}
            if not (new := [key for key in by_key if key not in tried]):
                return
            for key in new[: _MOST_THRESHOLDS - len(tried)]:
                tried.add(key)
                yield by_key[key]

    def _chosen_by_data(self) -> set[Site]:
        """Returns the operations that only some data runs, and that grow with no name.

        A clamp of a coordinate is one. Whether a survey meets it is chance, and marks no algorithm.
        """
        runs, behind_data = defaultdict[Site, list[tuple[Point, int]]](list), set[Site]()
        for point, survey in (*self._quick_surveys.values(), *self.surveys):
            behind_data.update(each.site for each in survey.operations if each.is_behind_data)
            for site, peak in survey.peaks.items():
                runs[site].append((point, peak))
        large = {e: min(_LARGE, max(each[e] for each in self.corners)) for e in self._space.free}
        return {
            site
            for site in behind_data
            if all(peak < _FLAT for _, peak in runs[site])
            and all(any(point[e] >= large[e] for point, _ in runs[site]) for e in large)
        }

    def _visit_algorithms(self, start: Point) -> None:
        """Drives the code that only some sizes choose to the limits of those sizes."""
        settled = [
            e.peaks.keys() for e in map(self._quick_survey, self.corners) if not e.why_incomplete
        ]
        usual = {site for keys in settled for site in keys if all(site in e for e in settled)}
        usual |= self._chosen_by_data()

        def algorithm_at(point: Point) -> Algorithm | None:
            quick = self._quick_survey(point)
            if quick.suspects and math.prod(point.values()) > _SMALL:
                self._surveys.setdefault(tuple(point.values()), (point, quick))
            return frozenset(quick.peaks.keys() - usual) if quick.is_admitted else None

        visits = 0

        def visit(point: Point, algorithm: Algorithm, orders: Iterable[Sequence[str]]) -> None:
            nonlocal visits
            if (visits := visits + 1) > _MOST_ALGORITHMS:
                self.unfinished |= algorithm
            else:
                self.corners += (self._corner(point, order, algorithm) for order in orders)

        names = self._space.free
        for threshold in self._thresholds(start) if settled else ():
            sides = [(point, algorithm_at(point)) for point in threshold.sides]
            # Such a size may stand alone, so the other names grow first.
            order = sorted(names, key=lambda name: name == threshold.name)
            for point, algorithm in sides if sides[0][1] != sides[1][1] else ():
                if algorithm is not None:
                    visit(point, algorithm, [order])
        visited: list[Algorithm] = []
        while settled and (
            waiting := [
                (point, algorithm)
                for point, _ in list(self._quick_surveys.values())
                if (algorithm := algorithm_at(point))
                if algorithm.difference(*(each for each in visited if each <= algorithm))
            ]
        ):
            # The fewer operations must keep running, the further the sizes can go.
            point, algorithm = min(waiting, key=lambda each: len(each[1]))
            visited.append(algorithm)
            visit(point, algorithm, (names[at:] + names[:at] for at in range(len(names))))
            # Where a ratio chooses the algorithm, no name can grow far alone.
            if names[1:]:
                visit(self._balanced(point, algorithm), algorithm, [names])

    def _best(self) -> dict[Site, tuple[int, Point]]:
        best: dict[Site, tuple[int, Point]] = {}
        for point, survey in self.surveys:
            for site, peak in survey.peaks.items() if survey.is_admitted else ():
                best[site] = max(best.get(site, (-1, point)), (peak, point), key=lambda e: e[0])
        return best

    def _trades(self, point: Point) -> Iterator[Point]:
        for giver, taker in permutations(self._space.free, 2):
            for size in sorted({_rounded(point[giver] / factor) for factor in _TRADES}):
                less = {**point, giver: size}
                if size < point[giver] and self._admits(less, explores=False):
                    yield self._raised(less, taker, _ROUGH._replace(explores=False))

    def _is_spent(self) -> bool:
        every = self._surveys, self._quick_surveys, self._launcher_surveys
        launches = sum(survey.launches for kept in every for _, survey in kept.values())
        return len(self._surveys) > _MOST_SURVEYS or launches > _MOST_LAUNCHES

    def _trade(self) -> None:
        tried: dict[Site, int] = {}
        done: set[tuple[object, ...]] = set()
        while promising := {
            site: best
            for site, best in self._best().items()
            if max(_WORTH_TRADING, 2 * tried.get(site, 0)) <= best[0] < 2**32
        }:
            if self._is_spent():
                self.unfinished |= promising.keys() & tried.keys()
                return
            for site, (peak, point) in promising.items():
                tried[site] = peak
                if (key := tuple(point.values())) not in done and not self._is_spent():
                    done.add(key)
                    for each in self._trades(point):
                        self.survey(each)

    def suspects(self) -> dict[str, Point]:
        """Returns a point for each sign of a fault, the surest first."""
        found = [
            (point, *each) for point, survey in self.surveys for each in survey.suspects.items()
        ]
        points: dict[str, Point] = {}
        for point, line, _ in sorted(found, key=lambda each: not each[2]):
            points.setdefault(line, point)
        return points

    def cheapest(self, line: str, point: Point) -> Point:
        """Returns a point that still shows this sign, small and of ordinary proportions."""

        def shows(smaller: Point) -> bool:
            return self._space.allows(smaller) and line in self.survey(smaller).suspects

        def shrunk(towards: Point, start: Point) -> Point:
            def at(step: int) -> Point:
                return self._between(start, towards, step / 64) if step else start

            return towards if shows(towards) else at(_last_true(0, 64, lambda e: shows(at(e))))

        usual = self.starts[0]
        point = shrunk({name: min(usual[name], point[name]) for name in point}, point)
        for name in sorted(self._space.free, key=lambda each: -point[each])[:-1]:
            point = shrunk({**point, name: min(usual[name], point[name])}, point)
        return point
