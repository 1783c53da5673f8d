// The whole header takes several times as long to compile as the tensor API that most files use.
#ifdef INDEX64_WHOLE_TORCH
#include_next <torch/script.h>
#else
#include <torch/types.h>
#include <torch/version.h>
#endif
