#include "store/contents.h"

#include "model/codec.h"
#include "store/migration.h"

#define MAX_ROW_NUMBER (1 << 20) /* of a device or a run; anything larger is damage */

/* Both texts are interned. */
typedef struct {
    const char *case_id, *device_key;
    guint row;
} Key;

static guint hash_key(const void *data)
{
    const Key *key = data;
    return g_direct_hash(key->case_id) * 31 + g_direct_hash(key->device_key);
}

static gboolean equal_keys(const void *a, const void *b)
{
    const Key *x = a, *y = b;
    return x->case_id == y->case_id && x->device_key == y->device_key;
}

static const Key *find_key(const KsContents *contents, const char *case_id, const char *device_key)
{
    return g_hash_table_lookup(contents->index, &(Key){ks_intern(case_id), ks_intern(device_key)});
}

static void index_row(KsContents *contents, guint row)
{
    const KsResult *result = contents->results->pdata[row];
    Key key = {ks_intern(result->spec.case_id), ks_intern(ks_result_device_key(result)), row};
    g_hash_table_add(contents->index, g_memdup2(&key, sizeof key));
}

KsContents *ks_contents_new(void)
{
    return KS_NEW(KsContents,
                  .results = g_ptr_array_new_with_free_func((GDestroyNotify)ks_result_free),
                  .devices = g_ptr_array_new_with_free_func(g_free),
                  .runs = g_ptr_array_new_with_free_func(g_free),
                  .workloads = g_ptr_array_new_with_free_func(g_free),
                  .attempts = g_ptr_array_new_with_free_func((GDestroyNotify)ks_result_free),
                  .columns = ks_columns_new(&ks_result_schema),
                  .index = g_hash_table_new_full(hash_key, equal_keys, g_free, NULL));
}

void ks_contents_free(KsContents *contents)
{
    g_ptr_array_unref(contents->results);
    g_ptr_array_unref(contents->devices);
    g_ptr_array_unref(contents->runs);
    g_ptr_array_unref(contents->workloads);
    g_ptr_array_unref(contents->attempts);
    g_array_unref(contents->columns);
    g_hash_table_unref(contents->index);
    g_free(contents);
}

static gboolean grow_to(GPtrArray *table, const KsSchema *schema, int64_t row)
{
    while (row < MAX_ROW_NUMBER && table->len <= row)
        g_ptr_array_add(table, ks_record_new(schema));
    return row >= 0 && row < MAX_ROW_NUMBER;
}

void ks_table_put_row(GPtrArray *table, const KsSchema *schema, int64_t row, GVariant *fields)
{
    if (!grow_to(table, schema, row))
        return;
    g_free(table->pdata[row]);
    table->pdata[row] = ks_record_decode(schema, fields);
}

void ks_contents_put_workloads(KsContents *contents, int64_t run, GPtrArray *rows)
{
    const GPtrArray *known = contents->workloads;
    if (known->len > 0 && ((KsWorkloadRow *)known->pdata[known->len - 1])->run >= run)
        g_ptr_array_set_size(rows, 0);
    KS_FOR_EACH (KsWorkloadRow, row, rows)
        row->run = run;
    g_ptr_array_extend_and_steal(contents->workloads, rows);
}

/* A result says enough about its device to stand in for a record that was lost. */
static void restore_references(KsContents *contents, KsResult *result)
{
    if (!grow_to(contents->runs, &ks_run_schema, result->run))
        result->run = -1;
    if (!grow_to(contents->devices, &ks_device_schema, result->device)) {
        result->device = -1;
        return;
    }
    KsDevice *device = contents->devices->pdata[result->device];
    if (!*device->uuid) {
        device->host = result->host;
        device->backend = result->spec.backend;
        device->model = result->model;
        device->uuid = result->uuid;
    }
}

static void admit(KsContents *contents, KsResult *result)
{
    ks_columns_add_params_of(contents->columns, &result->spec);
    restore_references(contents, result);
    ks_migrate_result(result, result->run >= 0 ? contents->runs->pdata[result->run] : NULL);
}

/* A record that is replayed on a file that has it already goes to the same row. */
void ks_contents_put_attempt(KsContents *contents, int64_t row, KsResult *attempt)
{
    GPtrArray *attempts = contents->attempts;
    admit(contents, attempt);
    attempt->sample_offset = attempt->sample_count = 0;
    if (row >= 0 && row < attempts->len)
        g_ptr_array_remove_index(attempts, row);
    g_ptr_array_insert(attempts, (int)CLAMP(row, 0, attempts->len), attempt);
}

void ks_contents_put_result(KsContents *contents, KsResult *result)
{
    admit(contents, result);
    ks_contents_drop(contents, result->spec.case_id, ks_result_device_key(result));
    g_ptr_array_add(contents->results, result);
    index_row(contents, contents->results->len - 1);
}

const KsResult *ks_contents_find(const KsContents *contents, const char *case_id,
                                 const char *device_key)
{
    const Key *key = find_key(contents, case_id, device_key);
    return key ? contents->results->pdata[key->row] : NULL;
}

gboolean ks_contents_is_outdated(const KsContents *contents, const KsResult *row)
{
    return row->run >= 0 && ((KsRun *)contents->runs->pdata[row->run])->method < 2 &&
           ks_result_status(row) == KS_OK && g_str_equal(row->spec.load, "sustained");
}

void ks_contents_drop(KsContents *contents, const char *case_id, const char *device_key)
{
    const Key *key = find_key(contents, case_id, device_key);
    if (!key)
        return;
    ks_result_free(g_steal_pointer(&contents->results->pdata[key->row]));
    g_hash_table_remove(contents->index, key);
}

/* While rows are sorted, sample_offset holds their case's position, or 0. */
static int compare_rows(const void *a, const void *b)
{
    const KsResult *x = *(KsResult *const *)a, *y = *(KsResult *const *)b;
    if (x->sample_offset != y->sample_offset)
        return x->sample_offset < y->sample_offset ? -1 : 1;
    return x->sample_offset == 0 ? 0 : (x->device > y->device) - (x->device < y->device);
}

static void sort_rows(GPtrArray *results, const GPtrArray *cases)
{
    g_autoptr(GHashTable) positions = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < cases->len; i++)
        g_hash_table_insert(positions, (char *)((const KsCase *)cases->pdata[i])->case_id,
                            GINT_TO_POINTER(i + 1));
    KS_FOR_EACH (KsResult, result, results)
        result->sample_offset =
            GPOINTER_TO_INT(g_hash_table_lookup(positions, result->spec.case_id));
    g_ptr_array_sort(results, compare_rows);
}

void ks_contents_tidy(KsContents *contents, const GPtrArray *cases)
{
    GPtrArray *results = contents->results;
    KS_FOR_EACH (const KsResult, result, results)
        if (result && *ks_result_device_key(result))
            ks_contents_drop(contents, result->spec.case_id, "");
    guint kept = 0;
    for (guint row = 0; row < results->len; row++) {
        KsResult *result = g_steal_pointer(&results->pdata[row]);
        if (result)
            results->pdata[kept++] = result;
    }
    g_ptr_array_set_size(results, (int)kept);
    if (cases)
        sort_rows(results, cases);

    g_hash_table_remove_all(contents->index);
    int64_t sample_offset = 0;
    for (guint row = 0; row < results->len; row++) {
        KsResult *result = results->pdata[row];
        result->sample_offset = sample_offset;
        sample_offset += result->sample_count;
        index_row(contents, row);
    }
}
