"""Address ranges on the host, from mmap and memfd."""

import ctypes
import mmap
import os
from collections.abc import Sequence

import torch

from index64.memory.address_range import GUARD_BYTES, AddressRange
from index64.memory.patterns import GRANULE

libc = ctypes.CDLL(None, use_errno=True)
_ADDRESS, _SIZE, _INT = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
libc.mmap.restype = ctypes.c_ssize_t
libc.mmap.argtypes = [_ADDRESS, _SIZE, _INT, _INT, _INT, ctypes.c_long]
libc.munmap.argtypes = [_ADDRESS, _SIZE]
libc.mprotect.argtypes = libc.madvise.argtypes = [_ADDRESS, _SIZE, _INT]
libc.mincore.argtypes = [_ADDRESS, _SIZE, _ADDRESS]
libc.memcmp.argtypes = [_ADDRESS, _ADDRESS, _SIZE]

_FIXED, _NORESERVE = 0x10, 0x4000
_ANONYMOUS = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NORESERVE
_READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE


def _map(address: int, nbytes: int, access: int, flags: int, file: int = -1) -> int:
    mapped: int = libc.mmap(address, nbytes, access, flags, file, 0)
    if mapped == -1:
        raise MemoryError(f"cannot map {nbytes:,} bytes: {os.strerror(ctypes.get_errno())}")
    return mapped


def bytes_at(address: int, nbytes: int) -> torch.Tensor:
    if nbytes == 0:
        return torch.empty(0, dtype=torch.uint8)
    return torch.frombuffer((ctypes.c_char * nbytes).from_address(address), dtype=torch.uint8)


class HostRange(AddressRange):
    page = mmap.PAGESIZE

    def __init__(self, nbytes: int) -> None:
        self.nbytes = self.round_up(nbytes)
        guard = GUARD_BYTES
        while True:
            self._reserved = self.nbytes + 2 * guard + GRANULE
            try:
                self._base = _map(0, self._reserved, 0, _ANONYMOUS)
                break
            except MemoryError:
                # Under an rlimit, address space is not free after all.
                if guard == GRANULE:
                    raise
                guard = GRANULE
        self.address = -(-(self._base + guard) // GRANULE) * GRANULE

    def back(self, start: int, stop: int) -> None:
        address, nbytes = self.address + start, self.round_up(stop) - start
        _map(address, nbytes, _READ_WRITE, _ANONYMOUS | _FIXED)
        libc.madvise(address, nbytes, mmap.MADV_HUGEPAGE)

    def release(self, start: int, stop: int) -> None:
        _map(self.address + start, stop - start, 0, _ANONYMOUS | _FIXED)

    def fold(self, spans: Sequence[tuple[int, int]], tile: int) -> None:
        file = os.memfd_create("index64")
        try:
            os.posix_fallocate(file, 0, tile)
            # Touched first, so that every later mapping is filled in bulk and not page by page.
            self.map_file(file, [(spans[0][0], spans[0][0] + tile)], tile, _READ_WRITE)
            self.bytes()[spans[0][0] : spans[0][0] + tile].zero_()
            self.map_file(file, spans, tile, _READ_WRITE, mmap.MAP_POPULATE)
        finally:
            os.close(file)

    def map_file(
        self, file: int, spans: Sequence[tuple[int, int]], tile: int, access: int, flags: int = 0
    ) -> None:
        for start, stop in spans:
            for offset in range(start, stop, tile):
                _map(self.address + offset, tile, access, mmap.MAP_SHARED | _FIXED | flags, file)

    def protect(self) -> None:
        libc.mprotect(self.address, self.nbytes, mmap.PROT_READ)

    def watch(self, start: int) -> None:
        """Replaces everything from `start` with zeros that nothing has touched yet."""
        _map(self.address + start, self.nbytes - start, mmap.PROT_READ, _ANONYMOUS | _FIXED)

    def was_touched(self, start: int) -> bool:
        pages = torch.zeros((self.nbytes - start) // self.page, dtype=torch.uint8)
        failed = libc.mincore(self.address + start, self.nbytes - start, pages.data_ptr())
        return bool(failed or pages.any())

    def bytes(self) -> torch.Tensor:
        return bytes_at(self.address, self.nbytes)

    def close(self) -> None:
        libc.munmap(self._base, self._reserved)
