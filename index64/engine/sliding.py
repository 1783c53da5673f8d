"""Moves each output's window along while the launch writes it, so that one launch does for all.

Nothing is mapped behind a window or ahead of it. So a launch that ends has touched no element
after that was compared, and one that writes in another order crashes, and gets shards.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import torch

from index64.engine.phases import outside_the_launch
from index64.memory import patterns
from index64.memory.buffers import Buffer
from index64.memory.host_range import HostRange
from index64.memory.layouts import STEPS_IN_A_WINDOW, Shard

# So that between two pauses a launch writes much less than one step.
_PAUSES_IN_A_STEP = 4
_LOOKED_AT = 4096


class SlidingWindows:
    def __init__(
        self,
        shard: Shard,
        buffers: Mapping[str, Buffer],
        second_poison: bool,
        is_right: Callable[[Shard], bool],
    ) -> None:
        self._shard, self._buffers = shard, buffers
        self._second, self._is_right = second_poison, is_right
        # In bytes, as is all else here but what is compared.
        self._starts = {name: 0 for name, layout in shard.items() if layout.step}
        steps = (self._tail(name) // shard[name].step for name in self._starts)
        self.pauses = _PAUSES_IN_A_STEP * max(steps)

    def _tail(self, name: str) -> int:
        return self._shard[name].real[-1][0]

    def _stop(self, name: str) -> int:
        stop = self._starts[name] + STEPS_IN_A_WINDOW * self._shard[name].step
        return min(stop, self._tail(name))

    def _bits(self, name: str, start: int, stop: int) -> tuple[torch.Tensor, int]:
        dtype = self._buffers[name].tensor.dtype
        part = self._buffers[name].memory.bytes()[start:stop].view(dtype)
        return patterns.as_bits(part), patterns.poison(dtype, self._second)

    def _is_due(self, name: str) -> bool:
        middle = self._starts[name] + STEPS_IN_A_WINDOW // 2 * self._shard[name].step
        if self._stop(name) == self._tail(name):
            return False
        bits, poison = self._bits(name, middle, middle + _LOOKED_AT)
        return bool((bits != poison).any())

    def move(self) -> bool:
        """Moves each window that is due, and tells whether all that they have left behind was
        right.
        """
        for name in self._starts:
            memory, size = self._buffers[name].memory, self._buffers[name].tensor.dtype.itemsize
            assert isinstance(memory, HostRange)
            while self._is_due(name):
                start, stop = self._starts[name], self._stop(name)
                self._starts[name] = cut = start + self._shard[name].step
                part = {each: replace(layout, compared=()) for each, layout in self._shard.items()}
                part[name] = replace(part[name], compared=((start // size, cut // size),))
                with outside_the_launch():
                    if not self._is_right(part):
                        return False
                    memory.release(start, cut)
                    memory.back(stop, self._stop(name))
                    bits, poison = self._bits(name, stop, self._stop(name))
                    bits.fill_(poison)
        return True

    def rest(self) -> Shard | None:
        """Returns what is still to be compared, or None if some of that was never real."""
        rest = dict(self._shard)
        for name, start in self._starts.items():
            if self._stop(name) < self._tail(name):
                return None
            tensor = self._buffers[name].tensor
            spans = ((start // tensor.dtype.itemsize, tensor.numel()),)
            rest[name] = replace(rest[name], compared=spans)
        return rest
