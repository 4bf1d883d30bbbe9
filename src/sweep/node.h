/* What the user wrote, and where: a tree of texts that have no type yet. */
#pragma once

#include <glib.h>

#define KS_MAX_KEYS 128        /* of a mapping */
#define KS_MAX_TEXT_BYTES 4096 /* of a single value */

typedef struct {
    const char *file; /* interned; NULL on the command line */
    int line;         /* from 1; 0 for the whole file */
} KsPlace;

typedef enum {
    KS_NODE_TEXT,     /* of a sweep file: commas make a list, except in free text */
    KS_NODE_ARGUMENT, /* of the command line: commas always make a list */
    KS_NODE_CELL,     /* of a shapes file: never a list */
    KS_NODE_LIST,
    KS_NODE_MAP,
} KsNodeKind;

typedef struct KsNode {
    KsPlace place;
    KsNodeKind kind;
    int count; /* of `items`; a map's alternate between key and value */
    union {
        const char *text;
        const struct KsNode **items;
    };
} KsNode;

/* Nodes are shared between aliases, so a pool owns them all. */
GPtrArray *ks_node_pool_new(void);
const KsNode *ks_node_new_text(GPtrArray *pool, KsPlace place, KsNodeKind kind, const char *text);
const KsNode *ks_node_new_parent(GPtrArray *pool, KsPlace place, KsNodeKind kind,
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

/* All return FALSE. The last puts the place and key before the cause that `error` holds. */
gboolean ks_refuse_at(GError **error, KsPlace place, const char *format, ...) G_GNUC_PRINTF(3, 4);
gboolean ks_refuse_name(GError **error, KsPlace place, const char *lead, const char *typed,
                        GPtrArray *names); /* LEAD "TYPED"; did you mean ... */
gboolean ks_blame(GError **error, KsPlace place, const char *key);

/* Adds a line to `warnings`, unless it is there already or there are too many to read. */
void ks_warn_at(GPtrArray *warnings, KsPlace place, const char *format, ...) G_GNUC_PRINTF(3, 4);

gboolean ks_same_text(const char *a, const char *b); /* in any letter case */

/* For sets of names, which keep their order and own nothing. */
gboolean ks_names_have(const GPtrArray *names, const char *name); /* in any letter case */
void ks_names_add(GPtrArray *names, const char *name);
