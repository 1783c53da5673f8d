// CUB's device-wide algorithms. Their indexing is CUB's own, so a stand-in would check nothing.
#pragma once

#include "errors.h"
#include "traps.h"

#define INDEX64_ALGORITHM(family, name) \
  INDEX64_GPU_ONLY(cudaError_t, name, "cub::" #family "::" #name)

namespace cub {

struct DeviceSelect {
  INDEX64_ALGORITHM(DeviceSelect, If)
  INDEX64_ALGORITHM(DeviceSelect, Flagged)
  INDEX64_ALGORITHM(DeviceSelect, Unique)
};

struct DevicePartition {
  INDEX64_ALGORITHM(DevicePartition, If)
  INDEX64_ALGORITHM(DevicePartition, Flagged)
};

struct DeviceScan {
  INDEX64_ALGORITHM(DeviceScan, InclusiveSum)
  INDEX64_ALGORITHM(DeviceScan, ExclusiveSum)
  INDEX64_ALGORITHM(DeviceScan, InclusiveScan)
  INDEX64_ALGORITHM(DeviceScan, ExclusiveScan)
};

struct DeviceReduce {
  INDEX64_ALGORITHM(DeviceReduce, Reduce)
  INDEX64_ALGORITHM(DeviceReduce, Sum)
  INDEX64_ALGORITHM(DeviceReduce, Min)
  INDEX64_ALGORITHM(DeviceReduce, Max)
  INDEX64_ALGORITHM(DeviceReduce, ArgMin)
  INDEX64_ALGORITHM(DeviceReduce, ArgMax)
  INDEX64_ALGORITHM(DeviceReduce, ReduceByKey)
};

struct DeviceSegmentedReduce {
  INDEX64_ALGORITHM(DeviceSegmentedReduce, Reduce)
  INDEX64_ALGORITHM(DeviceSegmentedReduce, Sum)
  INDEX64_ALGORITHM(DeviceSegmentedReduce, Min)
  INDEX64_ALGORITHM(DeviceSegmentedReduce, Max)
};

struct DeviceRadixSort {
  INDEX64_ALGORITHM(DeviceRadixSort, SortKeys)
  INDEX64_ALGORITHM(DeviceRadixSort, SortKeysDescending)
  INDEX64_ALGORITHM(DeviceRadixSort, SortPairs)
  INDEX64_ALGORITHM(DeviceRadixSort, SortPairsDescending)
};

struct DeviceSegmentedRadixSort {
  INDEX64_ALGORITHM(DeviceSegmentedRadixSort, SortKeys)
  INDEX64_ALGORITHM(DeviceSegmentedRadixSort, SortKeysDescending)
  INDEX64_ALGORITHM(DeviceSegmentedRadixSort, SortPairs)
  INDEX64_ALGORITHM(DeviceSegmentedRadixSort, SortPairsDescending)
};

struct DeviceRunLengthEncode {
  INDEX64_ALGORITHM(DeviceRunLengthEncode, Encode)
};

}  // namespace cub

#undef INDEX64_ALGORITHM
