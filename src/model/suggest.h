/* Finds the name that a user most likely meant. */
#pragma once

#include <glib.h>

#define KS_MAX_LETTERS 64

/* Letters and digits in lower case, so that "Trans A", TransA and trans_a are one. */
typedef struct {
    char text[KS_MAX_LETTERS + 1];
} KsLetters;

KsLetters ks_letters_of(const char *name);

/* The closest of `names`, which ends with NULL; NULL if none is close. */
const char *ks_nearest(const char *typed, const char *const *names);

/* The end of an error message: `did you mean "trans_a"?`, or else `choose from a, b, c`; interned.
 */
const char *ks_suggest(const char *typed, const char *const *names);
