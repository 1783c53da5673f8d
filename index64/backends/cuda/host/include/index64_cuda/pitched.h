// Copies and fills of rows that lie a pitch apart.
#pragma once

#include "device.h"
#include "memory.h"
#include "tiles.h"

namespace index64::host {

// More rows than these become a launch, of which a probe need run only some blocks.
constexpr size_t kMostRowsInLauncher = 4096;

// Calls `part(row, column, bytes)` for pieces that cover every row.
template <typename Part>
cudaError_t for_each_piece(const Caller& caller, size_t row_bytes, size_t rows, const Part& part) {
  if (rows > PTRDIFF_MAX / row_bytes) return fail_with(cudaErrorInvalidValue);
  const Tiling tiling(static_cast<int64_t>(rows * row_bytes));
  return for_each_tile(caller, tiling, [&](int64_t, size_t first, size_t end) {
    while (first < end) {
      const size_t column = first % row_bytes;
      const size_t bytes = end - first < row_bytes - column ? end - first : row_bytes - column;
      part(first / row_bytes, column, bytes);
      first += bytes;
    }
  });
}

}  // namespace index64::host

inline cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                                size_t row_bytes, size_t rows, cudaMemcpyKind kind,
                                INDEX64_CALLER) {
  constexpr size_t kMostPitch = cudaDeviceProp{}.memPitch;
  if (row_bytes == 0 || rows == 0) return cudaSuccess;
  if (row_bytes > to_pitch || row_bytes > from_pitch || to_pitch > kMostPitch ||
      from_pitch > kMostPitch) {
    return index64::host::fail_with(cudaErrorInvalidPitchValue);
  }
  if (!to || !from) return index64::host::fail_with(cudaErrorInvalidValue);
  const auto target = [=](size_t row) { return static_cast<char*>(to) + row * to_pitch; };
  const auto source = [=](size_t row) { return static_cast<const char*>(from) + row * from_pitch; };
  if (rows > index64::host::kMostRowsInLauncher) {
    return index64::host::for_each_piece(
        caller, row_bytes, rows, [&](size_t row, size_t column, size_t bytes) {
          memcpy(target(row) + column, source(row) + column, bytes);
        });
  }
  for (size_t row = 0; row < rows; ++row) cudaMemcpy(target(row), source(row), row_bytes, kind);
  return cudaSuccess;
}
inline cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                                     size_t row_bytes, size_t rows, cudaMemcpyKind kind,
                                     cudaStream_t = nullptr, INDEX64_CALLER) {
  return cudaMemcpy2D(to, to_pitch, from, from_pitch, row_bytes, rows, kind, caller);
}

// CUDA documents no limit to this pitch, and does not use it for a single row.
inline cudaError_t cudaMemset2D(void* to, size_t pitch, int byte, size_t row_bytes, size_t rows,
                                INDEX64_CALLER) {
  if (row_bytes == 0 || rows == 0) return cudaSuccess;
  if (!to || row_bytes > PTRDIFF_MAX || (rows > 1 && row_bytes > pitch)) {
    return index64::host::fail_with(cudaErrorInvalidValue);
  }
  const auto target = [=](size_t row) { return static_cast<char*>(to) + row * pitch; };
  if (rows > index64::host::kMostRowsInLauncher) {
    return index64::host::for_each_piece(caller, row_bytes, rows,
                                         [&](size_t row, size_t column, size_t bytes) {
                                           memset(target(row) + column, byte, bytes);
                                         });
  }
  for (size_t row = 0; row < rows; ++row) cudaMemset(target(row), byte, row_bytes);
  return cudaSuccess;
}
inline cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int byte, size_t row_bytes,
                                     size_t rows, cudaStream_t = nullptr, INDEX64_CALLER) {
  return cudaMemset2D(to, pitch, byte, row_bytes, rows, caller);
}
