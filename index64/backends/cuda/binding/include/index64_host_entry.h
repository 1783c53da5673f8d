// The host's side of a call.
#pragma once

#include <index64_runtime.h>

#include "index64_entry.h"

namespace index64::binding {

static void begin_call() {
  host::forget_caller();
  host::forget_launches();
  host::leave_call() = [](const char* why) { decline(why, "", 0); };
  host::last_error() = host::cleared_error() = 0;
}

static void end_call() {
  for (size_t position = 0; position < host::launch_count(); ++position) {
    const host::LaunchRecord& record = host::launch_record(position);
    const host::Triple grid = record.config.grid, block = record.config.block;
    const Launch launch{{grid.x, grid.y, grid.z},
                        {block.x, block.y, block.z},
                        record.broken_limit,
                        record.config.file,
                        record.config.line};
    emit(Event::kLaunch, &launch);
  }
  tell_cleared(static_cast<cudaError_t>(host::cleared_error()));
  // As on a GPU, an error that the launcher left behind is the call's.
  const cudaError_t unchecked = cudaGetLastError();
  if (unchecked != cudaSuccess) {
    const bool is_memory = unchecked == cudaErrorMemoryAllocation;
    emit(is_memory ? Event::kNoMemory : Event::kLaunchError, cudaGetErrorString(unchecked));
  }
}

}  // namespace index64::binding
