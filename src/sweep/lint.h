/* Warnings for what is valid, but may well not be what was meant. */
#pragma once

#include "sweep/grid.h"

void ks_grid_lint(const KsGrid *grid, GPtrArray *warnings);
