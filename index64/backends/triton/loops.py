"""Samples a long loop: its first rounds, those where a counter nears its limit, and its last."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from index64.backends.triton.ir import Operation
from index64.backends.triton.memory import Memory
from index64.backends.triton.numbers import BITS, Array, fitted, is_float
from index64.backends.triton.values import UNKNOWN, Ended, Losses, Value
from index64.probe.tracer import Kind

Run = Callable[[Sequence[Value]], Sequence[Value]]
# So many show a steady step. As many are run at the end.
_LOOKS = 3
# A round of tiles costs about as much as this many of one CUDA thread's.
_ROUND_COST = 32
_NEVER = 2**62


@dataclass
class _Course:
    """What the values that a loop carries do from round to round."""

    kinds: Sequence[str]
    values: Sequence[Value]
    # None for one that has no steady step.
    steps: Sequence[Array]

    @property
    def room(self) -> int:
        """In rounds. A counter passes its limit by its own arithmetic, so the loss has its line."""
        rounds = _NEVER
        for kind, value, step in zip(self.kinds, self.values, self.steps, strict=True):
            if step is not None and 1 < BITS.get(kind, 64) < 64 and value.ideal is None:
                limit = 1 << BITS[kind] - 1
                left = np.where(step > 0, limit - 1 - value.real, limit + value.real)
                rounds = min(rounds, int(np.where(step, left // abs(step), _NEVER).min()))
        return rounds

    def after(self, rounds: int) -> list[Value]:
        def moved(kind: str, value: Value, step: Array) -> Value:
            if step is None:
                return Value(value.real, UNKNOWN)
            if not step.any():
                return value
            real = fitted(kind, value.real + rounds * step)
            ideal = None if value.ideal is None else value.ideal + rounds * step
            return value._replace(real=real, ideal=ideal)

        return list(map(moved, self.kinds, self.values, self.steps))


class Loop:
    def __init__(self, operation: Operation, memory: Memory, losses: Losses) -> None:
        self._operation, self._memory, self._losses = operation, memory, losses
        self._most = max(3 * _LOOKS, memory.limits.rounds // _ROUND_COST)
        # On constant data, what is loaded in one round is loaded in all.
        self._latest_fixed = UNKNOWN - 1 if losses.manner.steady else memory.loads
        self._seen: list[Sequence[Value]] = []

    def _step(self, kind: str, a: Value, b: Value, c: Value) -> Array:
        if c.stamp > self._latest_fixed:
            return None
        if is_float(kind) or kind == "i1":
            return np.int64(0) if np.all((a.real == b.real) & (b.real == c.real)) else None
        step = c.best - b.best
        return step if np.all(step == b.best - a.best) else None

    def _course(self, carried: Sequence[Value]) -> _Course | None:
        self._seen.append(carried)
        if len(self._seen) < _LOOKS:
            return None
        kinds = [each.kind for each in self._operation.operand_types][::-1][: len(carried)][::-1]
        seen, self._seen = self._seen, []
        return _Course(kinds, carried, list(map(self._step, kinds, *seen)))

    def _skip(self, body: Run, course: _Course, rounds: int, *first: Value) -> Sequence[Value]:
        """Leaves out all of these rounds but the last, which counts for them on constant data."""
        memory, weight = self._memory, rounds if self._losses.manner.steady else 1
        memory.tally.skipped_rounds = True
        memory.weight *= weight
        try:
            return body([*first, *course.after(rounds - 1)])
        finally:
            memory.weight //= weight

    def counted(self, body: Run, *operands: Value) -> Sequence[Value]:
        operation, bounds = self._operation, operands[:3]
        carried: Sequence[Value] = operands[3:]
        if (stamp := max(each.stamp for each in bounds)) == UNKNOWN:
            raise Ended(Kind.NEEDS_DATA)
        start, stop, step = (int(self._losses.decided(each, operation)) for each in bounds)
        if step <= 0 and start < stop:
            raise Ended(Kind.ENDLESS_LOOP)
        rounds, done = len(range(start, stop, max(step, 1))), 0

        def counter(number: int) -> Value:
            return Value(np.int64(start + number * step), stamp)

        while done < rounds:
            course = self._course(carried) if done and rounds > self._most else None
            goal = rounds // 2 if done < rounds // 4 else rounds - _LOOKS
            if course and (jump := min(goal - done, course.room)) > 1:
                done += jump
                carried = self._skip(body, course, jump, counter(done - 1))
            else:
                carried, done = body([counter(done), *carried]), done + 1
        kind = operation.operand_types[0].kind
        if rounds and start + rounds * step >> BITS.get(kind, 64) - 1 > 0:
            last = counter(rounds - 1), Value(np.int64(step))
            wrapped = self._losses.computed(operation, kind, np.add, last, may_lose=True)
            if self._losses.decided(wrapped, operation) < stop:
                body([wrapped, *carried])
                raise Ended(Kind.ENDLESS_LOOP)
        return carried

    def conditional(self, test: Run, body: Run, *operands: Value) -> Sequence[Value]:
        """`test` gives the condition, and then what the body gets."""
        operation, tested = self._operation, self._operation.regions[0][0].operations
        is_pure = not any("load" in each.name or "atomic" in each.name for each in tested)
        carried: Sequence[Value] = operands
        done = overrun = 0
        while True:
            holds, *passed = test(carried)
            self._memory.tally.guessed |= holds.stamp == UNKNOWN
            if not self._losses.decided(holds, operation):
                return passed
            overrun += holds.ideal is not None
            if overrun > _LOOKS:
                raise Ended(Kind.ENDLESS_LOOP)
            if holds.stamp == UNKNOWN and done > self._most:
                raise Ended(Kind.NEEDS_DATA)
            course = self._course(carried) if is_pure and done > self._most else None
            if course and (jump := _rounds_left(course, test) - _LOOKS) > 1:
                carried = self._skip(lambda each: body(test(each)[1:]), course, jump)
            else:
                carried = body(passed)
            done += 1


def _rounds_left(course: _Course, test: Run) -> int:
    def has_ended(rounds: int) -> bool:
        holds = test(course.after(rounds))[0]
        return holds.stamp == UNKNOWN or not holds.real

    room, reach = min(course.room, 2**44), 1
    while reach < room and not has_ended(reach):
        reach *= 2
    return bisect_left(range(min(reach, room)), True, key=has_ended)
