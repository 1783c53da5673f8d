// The block and warp collectives of CUB. Its device-wide algorithms build, and trap when called.
#pragma once

#include "../index64_cuda/cub_block.h"
#include "../index64_cuda/cub_device.h"
#include "../index64_cuda/cub_functors.h"
#include "../index64_cuda/cub_load_store.h"
#include "../index64_cuda/cub_warp.h"

#define CUB_VERSION 200302
