#pragma once
#include <cstdint>

struct Params {
  const float* x;
  float* y;
  int64_t rows;
  int shape[2];
  float bias;
};

void launch_rows(const Params& params, bool wide);
