/* Plans a sweep whose files are texts in memory, so that no input can open a real one. */
#pragma once

#include <glib.h>

/* Every shapes file reads as `shapes`. `assignments` and `only` end with NULL. Aborts unless the
 * outcome is cases within the limit, or a one-line refusal. */
void fuzz_plan(const char *sweep, const char *shapes, const char *const *assignments,
               const char *const *only);
