"""Address ranges on a GPU, from CUDA's virtual memory calls."""

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import torch
from cuda.bindings import driver

from index64.memory.address_range import GUARD_BYTES, AddressRange
from index64.memory.patterns import GRANULE
from index64.model.errors import Index64Error, Unsupported
from index64.model.units import format_size


def _checked(result: tuple[Any, ...]) -> Any:
    status = result[0]
    if status == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise MemoryError("the GPU is out of memory")
    if status != driver.CUresult.CUDA_SUCCESS:
        raise Index64Error(f"CUDA could not map memory: {status.name}")
    return result[-1]


class CudaRange(AddressRange):
    def __init__(self, nbytes: int, device: torch.device) -> None:
        torch.cuda.synchronize(device)  # makes torch's context current in this thread
        self._device = device
        self._kind = driver.CUmemAllocationProp()
        self._kind.type = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        self._kind.location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        self._kind.location.id = device.index
        least = driver.CUmemAllocationGranularity_flags.CU_MEM_ALLOC_GRANULARITY_MINIMUM
        self.page = math.lcm(
            GRANULE, _checked(driver.cuMemGetAllocationGranularity(self._kind, least))
        )
        self._nbytes = self.round_up(nbytes)
        self._reserved = self._nbytes + 2 * GUARD_BYTES
        self._base = int(_checked(driver.cuMemAddressReserve(self._reserved, self.page, 0, 0)))
        self._address = self._base + GUARD_BYTES
        self._mapped: list[tuple[int, int]] = []

    def back(self, start: int, stop: int) -> None:
        stop = self.round_up(stop)
        self.fold([(start, stop)], stop - start)

    def fold(self, spans: Sequence[tuple[int, int]], tile: int) -> None:
        if any(each % self.page for span in spans for each in (*span, tile)):
            raise Unsupported(
                f"this GPU maps memory in pieces of {format_size(self.page)}, and folding needs "
                f"{format_size(GRANULE)}: only --mode full can run on it"
            )
        memory = _checked(driver.cuMemCreate(tile, self._kind, 0))
        try:
            for start, stop in spans:
                for address in range(self._address + start, self._address + stop, tile):
                    _checked(driver.cuMemMap(address, tile, 0, memory, 0))
                    self._mapped.append((address, tile))
                self._allow(
                    start, stop, driver.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
                )
        finally:
            driver.cuMemRelease(memory)  # it lives on until its last mapping goes

    def _allow(self, start: int, stop: int, flags: Any) -> None:
        access = driver.CUmemAccessDesc()
        access.location.type = self._kind.location.type
        access.location.id = self._kind.location.id
        access.flags = flags
        _checked(driver.cuMemSetAccess(self._address + start, stop - start, [access], 1))

    def protect(self) -> None:
        torch.cuda.synchronize(self._device)
        if self._nbytes:
            self._allow(0, self._nbytes, driver.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READ)

    def bytes(self) -> torch.Tensor:
        if not self._nbytes:
            return torch.empty(0, dtype=torch.uint8, device=self._device)
        data = (self._address, False)
        interface = {"shape": (self._nbytes,), "typestr": "|u1", "data": data, "version": 2}
        memory = SimpleNamespace(__cuda_array_interface__=interface)
        return torch.as_tensor(memory, device=self._device)

    def close(self) -> None:
        # Unchecked: after a fault every call fails, and the process is about to end anyway.
        driver.cuCtxSynchronize()
        for address, nbytes in self._mapped:
            driver.cuMemUnmap(address, nbytes)
        driver.cuMemAddressFree(self._base, self._reserved)
