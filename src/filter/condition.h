/* One KEY=VALUE of a rule, as read: the values that it stands for. */
#pragma once

#include "filter/rule.h"
#include "keys/series.h"

#define KS_TYPE_COUNT (KS_NUMBER + 1)

/* Ops may differ in the type they give a key, so VALUE is read in each of those. */
typedef struct {
    const char *key;       /* as the records name it */
    const char *whole;     /* VALUE uncut, as a model or a message may hold commas; or NULL */
    gboolean is_shorthand; /* of some op */
    KsSeries as[KS_TYPE_COUNT];
} KsCondition;

/* A misspelt name would match nothing, and say nothing: `check_names` refuses it. */
gboolean ks_condition_read(KsCondition *condition, const KsKeyValue *item, const KsScope *scope,
                           gboolean check_names, GError **error);
void ks_condition_clear(KsCondition *condition);

gboolean ks_condition_has(const KsCondition *condition, KsValue value);
