// The parts of torch's stable ABI that only its CUDA build implements.
#pragma once

#include <torch/csrc/stable/c/shim.h>
#include <torch/csrc/stable/macros.h>

#include "index64_torch_cuda.h"

#undef STD_CUDA_CHECK
#define STD_CUDA_CHECK(call) C10_CUDA_CHECK(call)

// Each gives a null handle or device 0, and reports success.
#define aoti_torch_get_current_cuda_stream(device, stream) (*(stream) = nullptr, 0)
#define aoti_torch_get_current_stream(device, stream) (*(stream) = nullptr, 0)
#define aoti_torch_get_current_device_index(device) (*(device) = 0, 0)
#define aoti_torch_create_device_guard(device, guard) (*(guard) = nullptr, 0)
#define aoti_torch_stream_id(stream, id) (*(id) = 0, 0)
#define torch_stream_native_handle(stream, handle) (*(handle) = nullptr, 0)
#define aoti_torch_device_guard_set_index(guard, device) 0
#define aoti_torch_delete_device_guard(guard) 0
#define aoti_torch_delete_stream(stream) 0
