#include "params.h"

void shift(Params params, bool wide = true) { launch_rows(params, wide); }
