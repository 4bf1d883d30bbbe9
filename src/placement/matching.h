/* Pairs takers with things, each thing to one taker where that can be done. */
#pragma once

#include <glib.h>

/* `fit[taker * things + thing]` is 0 where the taker cannot have the thing, and higher where it
 * suits it better. Returns each taker's thing, or -1. As many as possible get one to themselves,
 * the earlier takers first; with `share`, the others join the least used that they can have. */
int *ks_match(const int *fit, int takers, int things, gboolean share);
