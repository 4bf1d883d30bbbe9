/* One KEY=VALUE as a test of a case or a result. Private to this room. */
#pragma once

#include "keys/key.h"
#include "keys/layer.h"

/* What a condition may speak of. */
typedef struct {
    const KsRegistry *registry;
    const GPtrArray *ops;
    const KsSchema *schema;   /* of cases or of results */
    const GPtrArray *records; /* optional: whatever keys and names these have are known too */
} KsScope;

typedef struct {
    KsScope scope;
    const char *key;       /* as the records name it */
    const char *whole;     /* VALUE uncut, as a model or a message may hold commas; or NULL */
    gboolean is_shorthand; /* of some op */
    gboolean is_negated;
    gboolean takes_absent; /* a record that lacks the key has the empty text */
    KsSeries values;       /* in each type that the key may have */
} KsCondition;

/* Fills a zeroed condition, whose `is_negated` may be set. Clear its values even on failure. */
gboolean ks_condition_read(KsCondition *condition, const KsKeyValue *item, const KsScope *scope,
                           GError **error);

gboolean ks_condition_has(const KsCondition *condition, KsValue value);
gboolean ks_condition_holds(const KsCondition *condition, const KsCase *record,
                            const KsNamedValue *given);
