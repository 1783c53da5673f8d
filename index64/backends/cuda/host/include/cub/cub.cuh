// CUB's collectives and its device-wide algorithms.
#pragma once

#include <cfloat>
#include <cstdio>

#include "../cuda_bf16.h"
#include "../cuda_fp16.h"
#include "../index64_cuda/cub_block.h"
#include "../index64_cuda/cub_device.h"
#include "../index64_cuda/cub_functors.h"
#include "../index64_cuda/cub_load_store.h"
#include "../index64_cuda/cub_utilities.h"
#include "../index64_cuda/cub_warp.h"

#define CUB_VERSION 200302
