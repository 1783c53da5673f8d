// What lowering/ turns PTX, NVVM's intrinsics and libdevice into. Meanings are the PTX manual's.
#pragma once

#include "ptx/bits.h"
#include "ptx/floats.h"
#include "ptx/libdevice.h"
#include "ptx/memory.h"
#include "ptx/registers.h"
#include "ptx/warps.h"
