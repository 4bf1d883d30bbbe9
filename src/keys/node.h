/* What the user wrote, and where: a tree of texts that have no type yet. */
#pragma once

#include "keys/location.h"
#include "model/scalar.h"

#define KS_MAX_KEYS 128 /* of a mapping */

typedef enum {
    KS_NODE_TEXT,     /* of a sweep file: commas make a list, except in free text */
    KS_NODE_ARGUMENT, /* of the command line: commas make a list, except in a text parameter */
    KS_NODE_CELL,     /* of a shapes file: never a list */
    KS_NODE_LIST,
    KS_NODE_MAP,
} KsNodeKind;

typedef struct KsNode {
    KsLocation location;
    KsNodeKind kind;
    int count; /* of `items`; a map's alternate between key and value */
    union {
        const char *text;
        const struct KsNode **items;
    };
} KsNode;

/* Nodes are shared between aliases, so a pool owns them all: an array that g_free()s its items. */
const KsNode *ks_node_new_text(GPtrArray *pool, KsLocation location, KsNodeKind kind,
                               const char *text);
const KsNode *ks_node_new_parent(GPtrArray *pool, KsLocation location, KsNodeKind kind,
                                 const GPtrArray *items);

static inline gboolean ks_node_is_text(const KsNode *node)
{
    return node->kind < KS_NODE_LIST;
}

/* A key with nothing after it. */
static inline gboolean ks_node_is_empty(const KsNode *node)
{
    return ks_node_is_text(node) && !*node->text;
}

/* Where a list is expected, anything else stands for a list of one. */
static inline int ks_node_length(const KsNode *node)
{
    return node->kind == KS_NODE_LIST ? node->count : !ks_node_is_empty(node);
}

static inline const KsNode *ks_node_at(const KsNode *node, int index)
{
    return node->kind == KS_NODE_LIST ? node->items[index] : node;
}
