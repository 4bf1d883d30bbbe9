/* Small sets, of pointers or of names, as arrays that keep their order and own nothing. */
#pragma once

#include "model/arrays.h"

void ks_set_add(GPtrArray *set, const void *member);

/* Names match in any letter case. */
gboolean ks_same_text(const char *a, const char *b);
gboolean ks_names_have(const GPtrArray *names, const char *name);
void ks_names_add(GPtrArray *names, const char *name);

const char *ks_join_names(const GPtrArray *names, const char *last); /* "m, n and k", interned */
