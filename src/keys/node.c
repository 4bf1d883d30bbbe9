#include "keys/node.h"

#include <string.h>

/* The node and its contents are one block. */
static KsNode *node_new(GPtrArray *pool, KsLocation location, KsNodeKind kind, const void *contents,
                        size_t size_bytes)
{
    KsNode *node = g_malloc(sizeof *node + size_bytes);
    *node = (KsNode){location, kind, .text = (const char *)(node + 1)};
    if (size_bytes > 0)
        memcpy(node + 1, contents, size_bytes);
    g_ptr_array_add(pool, node);
    return node;
}

const KsNode *ks_node_new_text(GPtrArray *pool, KsLocation location, KsNodeKind kind,
                               const char *text)
{
    return node_new(pool, location, kind, text, strlen(text) + 1);
}

const KsNode *ks_node_new_parent(GPtrArray *pool, KsLocation location, KsNodeKind kind,
                                 const GPtrArray *items)
{
    KsNode *node = node_new(pool, location, kind, items->pdata, items->len * sizeof(KsNode *));
    node->count = (int)items->len;
    return node;
}
