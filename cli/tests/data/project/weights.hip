#include "runtime.h"

__device__ float weight(int tap) { return 1.0f / (1 + tap); }
