#include "store/h5.h"

#include "store/h5_table.h"

typedef struct {
    KsContents *contents;
    GHashTable *legends; /* KsLegend, by name; empty for a file of the first release */
    hssize_t sample_count;
} Reader;

static gboolean take_legend(const KsSource *source, const char *row, void *data)
{
    KsLegend *legend = g_memdup2(&(KsLegend){"", "", "", "", ""}, sizeof *legend);
    ks_source_unpack(source, row, legend, NULL);
    g_hash_table_insert(((Reader *)data)->legends, (char *)legend->name, legend);
    return TRUE;
}

static gboolean take_device(const KsSource *source, const char *row, void *data)
{
    KsDevice *device = ks_device_new();
    ks_source_unpack(source, row, device, NULL);
    g_ptr_array_add(((Reader *)data)->contents->devices, device);
    return TRUE;
}

static gboolean take_run(const KsSource *source, const char *row, void *data)
{
    KsRun *run = ks_run_new();
    ks_source_unpack(source, row, run, NULL);
    g_ptr_array_add(((Reader *)data)->contents->runs, run);
    return TRUE;
}

static gboolean take_result(const KsSource *source, const char *row, void *data)
{
    const Reader *reader = data;
    g_autoptr(KsResult) result = ks_result_new(NULL);
    ks_source_unpack(source, row, result, &result->spec);
    if (result->sample_offset < 0 || result->sample_count < 0 ||
        result->sample_count > reader->sample_count - result->sample_offset)
        return FALSE;
    result->shelf.offset = result->sample_offset;
    ks_contents_put_result(reader->contents, g_steal_pointer(&result));
    return TRUE;
}

static gboolean take_attempt(const KsSource *source, const char *row, void *data)
{
    KsContents *contents = ((Reader *)data)->contents;
    KsResult *attempt = ks_result_new(NULL);
    ks_source_unpack(source, row, attempt, &attempt->spec);
    ks_contents_put_attempt(contents, contents->attempts->len, attempt);
    return TRUE;
}

static KsValue read_default(KsType type, const char *text)
{
    if (type == KS_TEXT)
        return (KsValue){type, .text = text};
    if (type == KS_NUMBER)
        return (KsValue){type, .number = g_ascii_strtod(text, NULL)};
    return (KsValue){type,
                     .integer = g_str_equal(text, "true") ? 1 : g_ascii_strtoll(text, NULL, 10)};
}

/* Decides whether a column of results is one of our fields. Any other is carried as a parameter,
 * with what the file says of it, and so survives being published again. */
static void recognise(const Reader *reader, KsColumn *stored, gboolean lies_among_params)
{
    const KsLegend *legend = g_hash_table_lookup(reader->legends, stored->title);
    KsRole role = legend              ? ks_role_named(legend->role)
                  : lies_among_params ? KS_ROLE_PARAMETER
                                      : KS_ROLE_OUTCOME;
    while (g_str_has_prefix(stored->name, KS_OWN_PREFIX))
        stored->name += strlen(KS_OWN_PREFIX);
    stored->field =
        role == KS_ROLE_PARAMETER ? NULL : ks_schema_find(&ks_result_schema, stored->name);
    if (stored->field)
        return;
    KsColumn *column = ks_columns_add_param(reader->contents->columns, stored->name, stored->type);
    if (stored->title != stored->name)
        column->title = stored->title;
    if (legend) {
        column->role = role;
        column->unit = legend->unit;
        column->help = legend->help;
        column->initial = read_default(column->type, legend->initial);
    }
}

/* A file without /columns has its parameters between `problem` and `timer`. */
static void recognise_all(const Reader *reader, GArray *slots)
{
    gboolean among_params = FALSE;
    for (guint i = 0; i < slots->len; i++) {
        KsColumn *stored = &g_array_index(slots, KsSlot, i).column;
        among_params &= !g_str_equal(stored->title, "timer");
        recognise(reader, stored, among_params);
        among_params |= g_str_equal(stored->title, "problem");
    }
}

static gboolean read_table(Reader *reader, hid_t file, const char *name, const KsSchema *schema,
                           KsTakeRow take)
{
    gboolean came_later = take == take_legend || take == take_attempt;
    g_auto(KsSource) source;
    if (!ks_source_open(&source, file, name, schema, came_later))
        return FALSE;
    if (schema == &ks_result_schema)
        recognise_all(reader, source.slots);
    return ks_source_read(&source, take, reader);
}

gboolean ks_h5_read(const char *path, KsContents *contents, GError **error)
{
    g_auto(KsHandle) file = ks_h5_open(path, error);
    if (file < 0)
        return FALSE;
    g_auto(KsHandle) samples = H5Dopen2(file, "samples", H5P_DEFAULT);
    g_autoptr(GHashTable) legends = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    Reader reader = {contents, legends, ks_h5_length(samples)};
    if (reader.sample_count < 0 ||
        !read_table(&reader, file, "columns", &ks_legend_schema, take_legend) ||
        !read_table(&reader, file, "devices", &ks_device_schema, take_device) ||
        !read_table(&reader, file, "runs", &ks_run_schema, take_run) ||
        !read_table(&reader, file, "results", &ks_result_schema, take_result) ||
        !read_table(&reader, file, "attempts", &ks_result_schema, take_attempt))
        return ks_h5_refuse_damaged(path, error);
    ks_contents_tidy(contents, NULL);
    return TRUE;
}
