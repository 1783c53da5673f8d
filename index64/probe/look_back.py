"""Stands in for the blocks that a sampled block waits on, as in CUB's single-pass scans.

In such a launch each block publishes its running total in a slot of its own, and the next ones look
back for it. On constant data every block adds the same. So the first blocks run, and show where the
slots lie and how they grow. The slots before any other block are then written for it.

If block 1 leaves 2,304 in bytes 264 to 272, and block 2 leaves 3,456 in the next eight, then block
n finds 1,152 * n in the slot before its own. A counter from which blocks draw tickets is the same
but that its slot does not move.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch

from index64.probe import intervals
from index64.probe.tracer import Access, Rows, Tracer

OPENING_BLOCKS = 3
# A warp looks at this many slots at once.
_WINDOW = 32
_WORD_BYTES, _WORD_LIMITS = 4, (2**31, 2**32)
_LONGEST_SLOT = 2**12


class _Slot(NamedTuple):
    """Holds the last opening block's slot, and how the next one's place and contents differ."""

    region: int
    start: int
    length: int
    stride: int
    value: int
    step: int


def _spans(rows: Rows, region: int, access: Access) -> list[list[int]]:
    spans: list[list[int]] = intervals.merged(intervals.of(rows, region, access)).tolist()
    return [each for each in spans if each[1] - each[0] <= _LONGEST_SLOT]


class LookBack:
    def __init__(self, tracer: Tracer, run: Callable[[int], Rows]) -> None:
        """Runs the opening blocks. `run` runs one block, and returns what it touched."""
        self._tracer = tracer
        *_, earlier = map(run, range(OPENING_BLOCKS - 1))
        before = {
            (region, access): [(s, self._read(region, *s)) for s in _spans(earlier, region, access)]
            for access in (Access.WRITE, Access.ATOMIC)
            for region in intervals.regions(earlier, access)
        }
        later = run(OPENING_BLOCKS - 1)
        self._slots = []
        for (region, access), values in before.items():
            read = intervals.merged(intervals.of(later, region, Access.READ, Access.ATOMIC))
            for (old, value), new in zip(values, _spans(later, region, access), strict=False):
                length, now = new[1] - new[0], self._read(region, *new)
                if intervals.holds(read, old[0]) and length == old[1] - old[0]:
                    self._slots.append(
                        _Slot(region, new[0], length, new[0] - old[0], now, now - value)
                    )

    def _read(self, region: int, start: int, stop: int) -> int:
        return int.from_bytes(bytes(self._tracer.contents(region, start, stop).numpy()), "little")

    def prepare(self, block: int) -> Iterator[tuple[int, int, int]]:
        """Writes the slots before the block's, and yields the region, start and stop of each."""
        for slot in self._slots:
            first = max(block - _WINDOW, OPENING_BLOCKS) if slot.stride else block - 1
            for steps in range(first - OPENING_BLOCKS + 1, block - OPENING_BLOCKS + 1):
                start = slot.start + steps * slot.stride
                if 0 <= start <= self._tracer.region_bytes(slot.region) - slot.length:
                    value = (slot.value + steps * slot.step) % 256**slot.length
                    data = bytearray(value.to_bytes(slot.length, "little"))
                    memory = self._tracer.contents(slot.region, start, start + slot.length)
                    memory.copy_(torch.frombuffer(data, dtype=torch.uint8))
                    yield slot.region, start, start + slot.length

    def blocks_at_limits(self) -> Sequence[int]:
        """Returns those in which a 32-bit total would overflow. Only they can show that it does."""
        found = set()
        for slot in (each for each in self._slots if each.step > 0):
            for shift in range(0, 8 * slot.length, 8 * _WORD_BYTES):
                value, step = ((each >> shift) % 2**32 for each in (slot.value, slot.step))
                limits = (limit for limit in _WORD_LIMITS if step and value < limit)
                found |= {OPENING_BLOCKS + (limit - 1 - value) // step for limit in limits}
        return sorted(found)
