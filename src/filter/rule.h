/* KEY=VALUE as a test of a case or a result, for `exclude` and --only. */
#pragma once

#include "keys/layer.h"
#include "model/fields.h"
#include "registry/registry.h"

/* What a rule may speak of. */
typedef struct {
    const KsRegistry *registry;
    const GPtrArray *ops;
    const KsSchema *schema;   /* of cases or of results */
    const GPtrArray *records; /* optional: whatever keys and names these have are known too */
} KsScope;

/* Holds where all of its conditions do. */
typedef struct KsRule KsRule;

KsRule *ks_rule_new(const KsLayer *conditions, const KsScope *scope, GError **error);

/* The KEY=VALUE or KEY!=VALUE of --only. The scope must have records. */
KsRule *ks_rule_parse(const char *text, const KsScope *scope, GError **error);
void ks_rule_free(KsRule *rule);

/* `record` is of the scope's schema. `given` is optional: the shorthands that made the case, up to
 * one with no name. Any other shorthand is worked out from its targets. */
gboolean ks_rule_matches(const KsRule *rule, const KsCase *record, const KsNamedValue *given);
