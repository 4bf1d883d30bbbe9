/* Warnings for what is valid, but may well not be what was meant. */
#pragma once

#include "sweep/precedence.h"

void ks_warn_of_doubts(const KsGrid *grid, GPtrArray *warnings);
