/* One KEY=VALUE of a rule, as read: the values that it stands for. */
#pragma once

#include "filter/rule.h"
#include "keys/series.h"

typedef struct {
    const char *key;       /* as the records name it */
    const char *whole;     /* VALUE uncut, as a model or a message may hold commas; or NULL */
    gboolean is_shorthand; /* of some op */
    KsSeries values;       /* in each type that the key may have */
} KsCondition;

/* A misspelt name would match nothing, and say nothing: `check_names` refuses it. */
gboolean ks_condition_read(KsCondition *condition, const KsKeyValue *item, const KsScope *scope,
                           gboolean check_names, GError **error);

gboolean ks_condition_has(const KsCondition *condition, KsValue value);
