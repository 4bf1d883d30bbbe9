/* The keys written together: the defaults, an entry, a shapes row or the command line. */
#pragma once

#include "keys/node.h"
#include "registry/registry.h"

typedef struct {
    const char *key;     /* interned; `opt: {plan: ...}` is opt.plan */
    KsLocation location; /* of the key */
    KsNode value;
} KsKeyValue;

typedef struct {
    KsLocation location;
    KsKeyValue *items;
    int count;
} KsLayer;

void ks_layer_clear(KsLayer *layer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KsLayer, ks_layer_clear)

/* `what` names the mapping in messages: "an entry". A zeroed layer has no keys. */
gboolean ks_layer_from_map(KsLayer *layer, const KsNode *map, const char *what, GError **error);

/* Both refuse a key that is there already. A VALUE in [ ] is read as YAML. */
gboolean ks_layer_add(KsLayer *layer, KsKeyValue item, GError **error);
gboolean ks_layer_add_assignment(KsLayer *layer, GPtrArray *pool, const char *assignment,
                                 GError **error);

const KsKeyValue *ks_layer_find(const KsLayer *layer, const char *key);

/* The text of the layer's `name`, interned; left alone where there is none. */
gboolean ks_layer_name(const KsLayer *layer, const char **name, GError **error);

/* Refuses keys, backends and implementations that none of `ops` has, and unfit variables. */
gboolean ks_layer_check(const KsLayer *layer, const KsRegistry *registry, const GPtrArray *ops,
                        GError **error);
