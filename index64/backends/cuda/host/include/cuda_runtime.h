// CUDA on the CPU: what nvcc gives every file. The host build includes this first.
#pragma once

#include "index64_cuda/qualifiers.h"

#include "index64_cuda/atomics.h"
#include "index64_cuda/builtins.h"
#include "index64_cuda/device.h"
#include "index64_cuda/errors.h"
#include "index64_cuda/float_math.h"
#include "index64_cuda/functions.h"
#include "index64_cuda/integer_math.h"
#include "index64_cuda/loads.h"
#include "index64_cuda/memory.h"
#include "index64_cuda/packed_integers.h"
#include "index64_cuda/pitched.h"
#include "index64_cuda/rounding.h"
#include "index64_cuda/streams.h"
#include "index64_cuda/traps.h"
#include "index64_cuda/vector_types.h"
#include "index64_cuda/warp.h"
