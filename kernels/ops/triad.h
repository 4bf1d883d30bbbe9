/* triad: a = b + KS_TRIAD_SCALE c, on vectors of `length` scalars. */
#pragma once

#include <ksweep/plugin.h>

enum { KS_TRIAD_B, KS_TRIAD_C, KS_TRIAD_A };

#define KS_TRIAD_SCALE 3
