#include "store/h5.h"

#include "store/h5_table.h"

typedef struct {
    KsContents *contents;
    GPtrArray *infos; /* KsColumnInfo; empty for a file of the first release */
    hssize_t sample_count;
} Reader;

static gboolean take_record(const KsTableReader *table, const char *row, void *records)
{
    void *record = ks_record_new(table->schema);
    ks_table_reader_unpack(table, row, record, NULL);
    g_ptr_array_add(records, record);
    return TRUE;
}

static gboolean take_result(const KsTableReader *table, const char *row, void *data)
{
    const Reader *reader = data;
    g_autoptr(KsResult) result = ks_result_new(NULL);
    ks_table_reader_unpack(table, row, result, &result->spec);
    if (result->sample_offset < 0 || result->sample_count < 0 ||
        result->sample_count > reader->sample_count - result->sample_offset)
        return FALSE;
    result->samples_at.offset = result->sample_offset;
    ks_contents_put_result(reader->contents, g_steal_pointer(&result));
    return TRUE;
}

static gboolean take_attempt(const KsTableReader *table, const char *row, void *data)
{
    KsContents *contents = ((Reader *)data)->contents;
    KsResult *attempt = ks_result_new(NULL);
    ks_table_reader_unpack(table, row, attempt, &attempt->spec);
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

static const KsColumnInfo *find_info(const GPtrArray *infos, const char *title)
{
    KS_FOR_EACH (KsColumnInfo, info, infos)
        if (g_str_equal(info->name, title))
            return info;
    return NULL;
}

/* Decides whether a column of results is one of our fields. Any other is carried as a parameter,
 * with what the file says of it, and so survives being published again. */
static void recognise(const Reader *reader, KsColumn *stored, gboolean lies_among_params)
{
    const KsColumnInfo *info = find_info(reader->infos, stored->title);
    KsRole role = info                ? ks_role_named(info->role)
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
    if (info) {
        column->role = role;
        column->unit = info->unit;
        column->help = info->help;
        column->initial = read_default(column->type, info->initial);
    }
}

/* A file without /columns has its parameters between `problem` and `timer`. */
static void recognise_all(const Reader *reader, GArray *packed)
{
    gboolean among_params = FALSE;
    KS_FOR_EACH_STRUCT (KsPackedColumn, member, packed) {
        KsColumn *stored = &member->column;
        among_params &= !g_str_equal(stored->title, "timer");
        recognise(reader, stored, among_params);
        among_params |= g_str_equal(stored->title, "problem");
    }
}

static gboolean read_table(hid_t file, const char *name, const KsSchema *schema, KsTakeRow take,
                           void *data)
{
    g_auto(KsTableReader) table;
    if (!ks_table_reader_open(&table, file, name, schema))
        return FALSE;
    if (schema == &ks_result_schema)
        recognise_all(data, table.packed);
    return ks_table_reader_read(&table, take, data);
}

gboolean ks_h5_read(const char *path, KsContents *contents, GError **error)
{
    g_auto(KsHandle) file = ks_h5_open(path, error);
    if (file < 0)
        return FALSE;
    g_auto(KsHandle) samples = H5Dopen2(file, "samples", H5P_DEFAULT);
    g_autoptr(GPtrArray) infos = g_ptr_array_new_with_free_func(g_free);
    Reader reader = {contents, infos, ks_h5_length(samples)};
    if (reader.sample_count < 0 ||
        !read_table(file, "columns", &ks_column_info_schema, take_record, infos) ||
        !read_table(file, "devices", &ks_device_schema, take_record, contents->devices) ||
        !read_table(file, "runs", &ks_run_schema, take_record, contents->runs) ||
        !read_table(file, "workloads", &ks_workload_schema, take_record, contents->workloads) ||
        !read_table(file, "results", &ks_result_schema, take_result, &reader) ||
        !read_table(file, "attempts", &ks_result_schema, take_attempt, &reader))
        return ks_h5_refuse_damaged(path, error);
    ks_contents_tidy(contents, NULL);
    return TRUE;
}
