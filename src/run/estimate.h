/* How long a sweep will take, before anything has been measured. */
#pragma once

#include "model/records.h"

/* Such as "cuda 5 min to 6 min, cpu 40 s to 2 min", for one device of each backend. */
const char *ks_estimate_text(const GPtrArray *cases);
