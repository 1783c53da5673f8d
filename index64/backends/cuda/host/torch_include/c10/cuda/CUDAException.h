#pragma once

#include <index64_torch_cuda.h>
