/* The inherited variables that reach the libraries. */
#pragma once

/* Removes those that change arithmetic, which count only when a sweep's `env` sets them, since a
 * row would not show them. Returns their names, or an empty text. Call it before any thread starts.
 */
const char *ks_environment_clean(void);

/* Those that steer the libraries, sorted and interned: known ones as NAME=VALUE words, and only the
 * names of the others under the libraries' prefixes, since any of those may hold a secret. */
void ks_environment_describe(const char **values, const char **other_names);
