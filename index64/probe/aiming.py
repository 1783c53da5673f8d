"""Searches a call's sizes for those that drive each narrow operation furthest.

An index is nearly always a sum of products of sizes, and so is each limit on them. In logarithms a
product is largest at a corner of what the limits allow. So the search visits the corners, then the
sizes on the way there, where a launcher may change its algorithm, and then trades one name for
another while that drives some operation further.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, permutations

from index64.model.space import Point, SizeSpace
from index64.probe.tracer import NarrowOperation, Site

LARGEST_SIZE = 2**40
# All work is limited by counts, so that a loaded machine comes to the same result.
_MOST_SURVEYS, _MOST_EDGES, _MOST_ORDERS = 400, 3, 24
_STOPS_ON_THE_WAY = (0.25, 0.5, 0.7, 0.85)
# A bound of the call costs no run to find. A guard of the launcher costs one for each step.
_STEPS_TO_A_BOUND, _STEPS_TO_A_GUARD = 6, 2
_TRADES = (16, 4096)
# An operation whose peak stays below this is too far from any limit for a trade to matter.
_WORTH_TRADING = 2**16


@dataclass(frozen=True)
class Survey:
    """What the corners of each grid show at one size."""

    # The launcher took the size, and its tensors fit.
    is_admitted: bool
    operations: Sequence[NarrowOperation] = ()
    # By its line, each sign of a fault, and whether that is more than a branch that a loss decides.
    suspects: Mapping[str, bool] = field(default_factory=dict)
    # Why operations may have been kept from their peak, if they may.
    doubt: str | None = None
    reached: int = 0

    @property
    def peaks(self) -> dict[Site, int]:
        peaks: dict[Site, int] = {}
        for each in self.operations:
            if each.peak is not None:
                peaks[each.site] = max(each.peak, peaks.get(each.site, 0))
        return peaks


# With its second argument, it runs only each launch's last block.
Surveying = Callable[[Point, bool], Survey]


def _rounded(size: float, bits: int = 3) -> int:
    """Returns it with only its first few bits, since launchers often take only multiples."""
    whole = max(1, round(size))
    spare = max(0, whole.bit_length() - bits)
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


class Search:
    """The surveys of one call, with one layout of its inputs."""

    def __init__(self, space: SizeSpace, surveying: Surveying) -> None:
        self._space, self._surveying = space, surveying
        self._raises: dict[tuple[object, ...], Point] = {}
        self._glances: dict[tuple[object, ...], Survey] = {}
        self._surveys: dict[tuple[object, ...], tuple[Point, Survey]] = {}
        self.starts = [each for each in space.starts() if space.allows(each)]
        # The points past which no name can grow. The first has ordinary proportions.
        self.corners: list[Point] = []
        # The operations that a trade was still driving further when the search ended.
        self.unfinished: set[Site] = set()

    @property
    def surveys(self) -> Iterable[tuple[Point, Survey]]:
        return self._surveys.values()

    def survey(self, point: Point) -> Survey:
        if (key := tuple(point.values())) not in self._surveys:
            self._surveys[key] = point, self._surveying(point, False)
        return self._surveys[key][1]

    def _admits(self, point: Point) -> bool:
        if not self._space.allows(point):
            return False
        if (key := tuple(point.values())) not in self._glances:
            self._glances[key] = glance = self._surveying(point, True)
            # A size that fails or cannot be probed must not pass for one that is refused.
            if not glance.is_admitted and (glance.suspects or glance.doubt):
                self._surveys.setdefault(key, (point, glance))
        return self._glances[key].is_admitted

    def _furthest(self, at: Callable[[int], Point], least: int, is_exact: bool) -> Point:
        """Returns the last point of a family that the launcher admits."""
        steps = 64 if is_exact else _STEPS_TO_A_BOUND
        most = _edge(least, LARGEST_SIZE + 1, lambda size: self._space.allows(at(size)), steps)
        if most == least or self._admits(at(most)):
            return at(most)
        # Mostly it is the results that do not fit, and they are about as large as the arguments.
        if (near := 1 << most.bit_length() >> 2) > least and self._admits(at(near)):
            least = near
        steps = 64 if is_exact else _STEPS_TO_A_GUARD
        return at(_edge(least, most, lambda size: self._admits(at(size)), steps))

    def _raised(self, point: Point, name: str, is_exact: bool = False) -> Point:
        if (key := (*point.values(), name, is_exact)) not in self._raises:
            least = int(point[name])
            self._raises[key] = self._furthest(lambda size: {**point, name: size}, least, is_exact)
        return self._raises[key]

    def _corner(self, start: Point, order: Sequence[str], is_exact: bool = False) -> Point:
        point = start
        for name in order:
            point = self._raised(point, name, is_exact)
        # The rough search may have stopped a quarter short in each name.
        peaks = self.survey(point).peaks.values()
        is_near = any(limit // 3 < peak < limit for peak in peaks for limit in (2**31, 2**32))
        return self._corner(start, order, True) if is_near and not is_exact else point

    def _balanced(self, start: Point) -> Point:
        def scaled(factor: int) -> Point:
            return {**start, **{name: start[name] * factor for name in self._space.free}}

        return self._furthest(scaled, 1, False)

    def _between(self, low: Point, high: Point, share: float, bits: int = 3) -> Point:
        def size(name: str) -> int:
            wanted = _rounded(low[name] ** (1 - share) * high[name] ** share, bits)
            return int(min(max(wanted, min(low[name], high[name])), max(low[name], high[name])))

        return {**low, **{name: size(name) for name in self._space.free}}

    def _orders(self) -> list[Sequence[str]]:
        names = self._space.free
        if math.factorial(len(names)) <= _MOST_ORDERS:
            return list(permutations(names))
        pairs = list(permutations(names, 2))[: 2 * _MOST_ORDERS]
        return [(*pair, *(each for each in names if each not in pair)) for pair in pairs]

    def run(self) -> None:
        starts = [each for each in self.starts if self.survey(each).is_admitted]
        ways = [(starts[0], self._balanced(starts[0]))] if starts else []
        ways += [(e, self._corner(e, order)) for e in starts for order in self._orders()]
        self.corners = [corner for _, corner in ways]
        edges = 0
        for start, corner in ways[: 1 + 2 * len(self._space.free)]:
            stops = [start, *(self._between(start, corner, e) for e in _STOPS_ON_THE_WAY), corner]
            for low, high in pairwise(each for each in stops if self._space.allows(each)):
                if (ending := self._ending(start, low, high)) and edges < _MOST_EDGES:
                    edges += 1
                    self._visit_edge(low, high, ending)
        self._trade()

    def _ending(self, start: Point, low: Point, high: Point) -> set[Site]:
        """Returns the operations that grow up to one size, and have not run at any beyond it."""
        first, before, after = (self.survey(each) for each in (start, low, high))
        if not (before.is_admitted and after.is_admitted) or after.doubt:
            return set()
        best = self._best()
        return {
            site
            for site, peak in before.peaks.items()
            if site not in after.peaks and first.peaks.get(site, -1) < peak == best[site][0]
        }

    def _visit_edge(self, low: Point, high: Point, ending: set[Site]) -> None:
        """Finds the last size at which a launcher still chooses the code that has these."""

        def at(step: int) -> Point:
            return self._between(low, high, step / LARGEST_SIZE, bits=64)

        def has_them(step: int) -> bool:
            glance = self._admits(at(step)) and self._glances[tuple(at(step).values())]
            return bool(glance and ending & glance.peaks.keys())

        self.survey(at(_last_true(0, LARGEST_SIZE, has_them)))

    def _best(self) -> dict[Site, tuple[int, Point]]:
        best: dict[Site, tuple[int, Point]] = {}
        for point, survey in self.surveys:
            for site, peak in survey.peaks.items() if survey.is_admitted else ():
                best[site] = max(best.get(site, (-1, point)), (peak, point), key=lambda e: e[0])
        return best

    def _trades(self, point: Point) -> Iterator[Point]:
        for giver, taker in permutations(self._space.free, 2):
            for size in sorted({_rounded(point[giver] / factor) for factor in _TRADES}):
                if size < point[giver] and self._admits(less := {**point, giver: size}):
                    yield self._raised(less, taker)

    def _trade(self) -> None:
        tried: dict[Site, int] = {}
        done: set[tuple[object, ...]] = set()
        while promising := {
            site: best
            for site, best in self._best().items()
            if max(_WORTH_TRADING, 2 * tried.get(site, 0)) <= best[0] < 2**32
        }:
            if len(self._surveys) > _MOST_SURVEYS:
                self.unfinished = promising.keys() & tried.keys()
                return
            for site, (peak, point) in promising.items():
                tried[site] = peak
                if (key := tuple(point.values())) not in done and len(
                    self._surveys
                ) <= _MOST_SURVEYS:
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
