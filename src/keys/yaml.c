#include "keys/yaml.h"

#include <yaml.h>

#define MAX_DEPTH 32
#define MAX_SIZE 1000000 /* values, with each alias counted in full */
#define BYTES_PER_VALUE 32

typedef struct {
    const KsNode *node;
    int64_t size;
    int height;
} Anchor;

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    GPtrArray *pool;
    const char *file;
    GHashTable *anchors;
    int64_t size; /* so far */
    int deepest;  /* within the node being read */
} Reader;

static const KsNode *read_node(Reader *reader, int depth, GError **error);

static KsLocation here(const Reader *reader)
{
    return (KsLocation){reader->file, (int)reader->event.start_mark.line + 1};
}

static gboolean advance(Reader *reader, GError **error)
{
    yaml_parser_t *parser = &reader->parser;
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(parser, &reader->event))
        return TRUE;
    gboolean has_line = parser->error != YAML_READER_ERROR;
    KsLocation location = {reader->file, has_line ? (int)parser->problem_mark.line + 1 : 0};
    if (parser->buffer.pointer < parser->buffer.last && *parser->buffer.pointer == '\t')
        return ks_refuse_at(error, location, "YAML takes no tabs here; indent with spaces");
    if (strstr((const char *)parser->input.string.start, "\u00a0"))
        return ks_refuse_at(
            error, location,
            "bad YAML: %s; the file has no-break spaces, which YAML takes for letters",
            parser->problem);
    if (!parser->context)
        return ks_refuse_at(error, location, "bad YAML: %s", parser->problem);
    return ks_refuse_at(error, location, "bad YAML: %s %s from line %zu", parser->problem,
                        parser->context, parser->context_mark.line + 1);
}

static gboolean grow(Reader *reader, int64_t size, int depth, GError **error)
{
    reader->size += size;
    reader->deepest = MAX(reader->deepest, depth);
    if (depth > MAX_DEPTH)
        return ks_refuse_at(error, here(reader), "nested deeper than the limit of %d levels",
                            MAX_DEPTH);
    if (reader->size > MAX_SIZE)
        return ks_refuse_at(error, here(reader),
                            "more than the limit of %d values, with aliases written out; use "
                            "ranges or a shapes file",
                            MAX_SIZE);
    return TRUE;
}

static const KsNode *read_alias(Reader *reader, int depth, GError **error)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    const Anchor *anchor = g_hash_table_lookup(reader->anchors, name);
    if (!anchor) {
        ks_refuse_at(error, here(reader), "*%s needs an anchor &%s that ends before it", name,
                     name);
        return NULL;
    }
    return grow(reader, anchor->size, depth + anchor->height, error) ? anchor->node : NULL;
}

static const KsNode *read_scalar(Reader *reader, int depth, GError **error)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    size_t length = reader->event.data.scalar.length;
    if (length > KS_MAX_TEXT_BYTES || strlen(text) != length) {
        ks_refuse_at(error, here(reader), "a value may have at most %d bytes, and no NUL",
                     KS_MAX_TEXT_BYTES);
        return NULL;
    }
    int64_t size = 1 + (int64_t)length / BYTES_PER_VALUE;
    for (size_t i = 0; i < length; i++)
        size += text[i] == ',';
    if (!grow(reader, size, depth, error))
        return NULL;
    return ks_node_new_text(reader->pool, here(reader), KS_NODE_TEXT, text);
}

static const KsNode *find_key(const GPtrArray *pairs, const char *text)
{
    for (guint i = 0; i < pairs->len; i += 2) {
        const KsNode *key = pairs->pdata[i];
        if (g_str_equal(key->text, text))
            return key;
    }
    return NULL;
}

static gboolean add_pair(GPtrArray *pairs, const KsNode *key, const KsNode *value, GError **error)
{
    if (pairs->len == 2 * KS_MAX_KEYS)
        return ks_refuse_at(error, key->location, "more than the limit of %d keys", KS_MAX_KEYS);
    g_ptr_array_add(pairs, (void *)key);
    g_ptr_array_add(pairs, (void *)value);
    return TRUE;
}

/* What is there already wins. */
static gboolean merge(GPtrArray *pairs, const KsNode *sources, GError **error)
{
    for (int i = 0; i < ks_node_length(sources); i++) {
        const KsNode *source = ks_node_at(sources, i);
        if (source->kind != KS_NODE_MAP)
            return ks_refuse_at(error, source->location, "<< merges mappings, and this is none");
        for (int j = 0; j < source->count; j += 2)
            if (!find_key(pairs, source->items[j]->text) &&
                !add_pair(pairs, source->items[j], source->items[j + 1], error))
                return FALSE;
    }
    return TRUE;
}

static gboolean read_pairs(Reader *reader, int depth, GPtrArray *pairs, GError **error)
{
    const KsNode *merge_key = NULL, *merged = NULL;
    while (advance(reader, error)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return !merged || merge(pairs, merged, error);
        const KsNode *key = read_node(reader, depth, error);
        if (!key)
            return FALSE;
        if (!ks_node_is_text(key))
            return ks_refuse_at(error, key->location, "a key must be a name");
        gboolean merges = g_str_equal(key->text, "<<");
        const KsNode *duplicate = merges ? merge_key : find_key(pairs, key->text);
        if (duplicate)
            return ks_refuse_at(error, key->location,
                                "duplicate key \"%s\"; the first is on line %d", key->text,
                                duplicate->location.line);
        const KsNode *value = advance(reader, error) ? read_node(reader, depth, error) : NULL;
        if (!value || (!merges && !add_pair(pairs, key, value, error)))
            return FALSE;
        if (merges) {
            merge_key = key;
            merged = value;
        }
    }
    return FALSE;
}

static gboolean read_items(Reader *reader, int depth, GPtrArray *items, GError **error)
{
    while (advance(reader, error)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return TRUE;
        const KsNode *item = read_node(reader, depth, error);
        if (!item)
            return FALSE;
        g_ptr_array_add(items, (void *)item);
    }
    return FALSE;
}

static const KsNode *read_parent(Reader *reader, int depth, GError **error)
{
    KsLocation location = here(reader);
    gboolean is_map = reader->event.type == YAML_MAPPING_START_EVENT;
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    if (!grow(reader, 1, depth + 1, error) ||
        !(is_map ? read_pairs : read_items)(reader, depth + 1, items, error))
        return NULL;
    return ks_node_new_parent(reader->pool, location, is_map ? KS_NODE_MAP : KS_NODE_LIST, items);
}

static const char *anchor_name(const yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT)
        return (const char *)event->data.scalar.anchor;
    if (event->type == YAML_SEQUENCE_START_EVENT)
        return (const char *)event->data.sequence_start.anchor;
    return (const char *)event->data.mapping_start.anchor;
}

/* Reads the node that starts with the current event, inside `depth` lists and mappings. */
static const KsNode *read_node(Reader *reader, int depth, GError **error)
{
    if (reader->event.type == YAML_ALIAS_EVENT)
        return read_alias(reader, depth, error);
    g_autofree char *name = g_strdup(anchor_name(&reader->event));
    int64_t size_before = reader->size;
    int deepest_before = reader->deepest;
    reader->deepest = depth;
    const KsNode *node = reader->event.type == YAML_SCALAR_EVENT
                             ? read_scalar(reader, depth, error)
                             : read_parent(reader, depth, error);
    if (node && name) {
        g_hash_table_insert(
            reader->anchors, g_steal_pointer(&name),
            KS_NEW(Anchor, node, reader->size - size_before, reader->deepest - depth));
        reader->size += 2; /* for the anchor's own memory */
    }
    reader->deepest = MAX(reader->deepest, deepest_before);
    return node;
}

static const KsNode *read_stream(Reader *reader, GError **error)
{
    const KsNode *root =
        ks_node_new_text(reader->pool, (KsLocation){reader->file}, KS_NODE_TEXT, "");
    while (advance(reader, error)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return root;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        const KsNode *node = advance(reader, error) ? read_node(reader, 0, error) : NULL;
        if (!node)
            break;
        if (ks_node_is_empty(root)) {
            root = node;
        } else if (!ks_node_is_empty(node)) {
            ks_refuse_at(error, node->location,
                         "a second YAML document starts here; list its entries under `sweeps`");
            break;
        }
    }
    return NULL;
}

const KsNode *ks_yaml_parse(GPtrArray *pool, const char *file, const char *text, GError **error)
{
    g_autoptr(GHashTable) anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Reader reader = {.pool = pool, .file = file, .anchors = anchors};
    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, strlen(text));
    const KsNode *root = read_stream(&reader, error);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return root;
}
