/* The inherited variables that reach the libraries. */
#pragma once

/* Removes those that change arithmetic, which count only when a sweep's `env` sets them, since a
 * row would not show them. Returns their names, or an empty text. Call it before any thread starts.
 */
const char *ks_environment_clean(void);

/* Those that steer the libraries, as sorted NAME=VALUE words. Two honest launches of one job give
 * the same text, so there are no ids, addresses, places or lists of devices. */
const char *ks_environment_describe(void);
