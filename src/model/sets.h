/* Small sets, of pointers or of names, as arrays that keep their order and own nothing. */
#pragma once

#include "model/arrays.h"

void ks_set_add(GPtrArray *set, const void *member);

/* Arrays of the items that share a key, in order of first appearance. `key_of` gives a new text. */
typedef char *(*KsKeyOf)(const void *item, const void *context);
GPtrArray *ks_split(const GPtrArray *items, KsKeyOf key_of, const void *context);

/* The same by a text that each item holds at this offset. */
GPtrArray *ks_split_by_member(const GPtrArray *items, size_t offset);

/* Names match in any letter case. */
gboolean ks_same_text(const char *a, const char *b);
gboolean ks_names_have(const GPtrArray *names, const char *name);
void ks_names_add(GPtrArray *names, const char *name);

const char *ks_join_names(const GPtrArray *names, const char *last); /* "m, n and k", interned */
