#include "store/h5.h"

#include <errno.h>
#include <unistd.h>

#include "model/fault.h"
#include "store/h5_common.h"

/* A table on disk, and the packed rows that HDF5 converts it to for us. */
typedef struct {
    KsHandle dataset, type;
    GArray *slots;
    hssize_t length;
} Source;

static void source_clear(Source *source)
{
    ks_handle_close(source->dataset);
    ks_handle_close(source->type);
    g_array_unref(source->slots);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Source, source_clear)

static hssize_t dataset_length(hid_t dataset)
{
    g_auto(KsHandle) space = H5Dget_space(dataset);
    return H5Sget_simple_extent_ndims(space) == 1 ? H5Sget_simple_extent_npoints(space) : -1;
}

static gboolean classify(hid_t stored, KsType *type)
{
    H5T_class_t class = H5Tget_class(stored);
    if (class == H5T_STRING && !H5Tis_variable_str(stored))
        *type = KS_TEXT;
    else if (class == H5T_FLOAT)
        *type = KS_NUMBER;
    else if (class == H5T_INTEGER || class == H5T_ENUM)
        *type = H5Tget_size(stored) == 1 ? KS_FLAG : KS_INTEGER;
    else
        return FALSE;
    return TRUE;
}

/* Texts and flags are read as they are stored. */
static gboolean add_member(Source *source, const KsSchema *schema, hid_t stored_row, unsigned index)
{
    g_auto(KsHandle) stored = H5Tget_member_type(stored_row, index);
    char *name = H5Tget_member_name(stored_row, index);
    KsColumn column = {ks_intern(name), ks_schema_find(schema, name)};
    H5free_memory(name);
    if (!classify(stored, &column.type) ||
        (column.field && column.field->initial.type != column.type))
        return FALSE;
    hid_t wanted = column.type == KS_INTEGER  ? H5T_NATIVE_INT64
                   : column.type == KS_NUMBER ? H5T_NATIVE_DOUBLE
                                              : stored;
    KsSlot slot = {column, H5Tget_size(source->type), H5Tget_size(wanted)};
    g_array_append_val(source->slots, slot);
    return H5Tset_size(source->type, slot.offset + slot.size) >= 0 &&
           H5Tinsert(source->type, column.name, slot.offset, wanted) >= 0;
}

/* Every table's first field must be there: that tells ours from another program's. */
static gboolean source_open(Source *source, hid_t file, const char *name, const KsSchema *schema)
{
    *source = (Source){H5Dopen2(file, name, H5P_DEFAULT), H5Tcreate(H5T_COMPOUND, 1),
                       g_array_new(FALSE, FALSE, sizeof(KsSlot))};
    source->length = dataset_length(source->dataset);
    g_auto(KsHandle) stored = H5Dget_type(source->dataset);
    if (source->length < 0 || H5Tget_class(stored) != H5T_COMPOUND ||
        H5Tget_member_index(stored, schema->fields[0].name) < 0)
        return FALSE;
    for (int i = 0; i < H5Tget_nmembers(stored); i++)
        if (!add_member(source, schema, stored, i))
            return FALSE;
    return TRUE;
}

static KsValue unpack(const KsSlot *slot, const char *row)
{
    KsValue value = {slot->column.type};
    if (value.type == KS_TEXT) {
        g_autofree char *text = g_strndup(row + slot->offset, slot->size);
        value.text = ks_intern(text);
    } else if (value.type == KS_FLAG) {
        value.integer = row[slot->offset] == 1 ? 1 : row[slot->offset] == 0 ? 0 : -1;
    } else {
        memcpy(&value.integer, row + slot->offset, slot->size);
    }
    return value;
}

/* `spec` is the record's case, if it has one; a column that is no field is then a parameter. */
static void unpack_row(const Source *source, const char *row, void *record, KsCase *spec)
{
    for (guint i = 0; i < source->slots->len; i++) {
        const KsSlot *slot = &g_array_index(source->slots, KsSlot, i);
        const KsColumn *column = &slot->column;
        KsValue value = unpack(slot, row);
        if (column->field) {
            ks_field_set(column->field, record, value);
        } else if (spec && !ks_value_equal(value, ks_value_none(column->type))) {
            spec->params = g_renew(KsNamedValue, spec->params, spec->param_count + 1);
            spec->params[spec->param_count++] = (KsNamedValue){column->name, value};
        }
    }
}

static gboolean read_range(hid_t dataset, hid_t type, hsize_t start, hsize_t count, void *data)
{
    g_auto(KsHandle) to = H5Screate_simple(1, &count, NULL), from = H5Dget_space(dataset);
    return data && H5Sselect_hyperslab(from, H5S_SELECT_SET, &start, NULL, &count, NULL) >= 0 &&
           H5Dread(dataset, type, to, from, H5P_DEFAULT, data) >= 0;
}

typedef struct {
    KsContents *contents;
    double *samples_s;
    hssize_t sample_count;
} Reader;

typedef gboolean (*TakeRow)(Reader *reader, const Source *source, const char *row);

static gboolean take_device(Reader *reader, const Source *source, const char *row)
{
    KsDevice *device = ks_device_new();
    unpack_row(source, row, device, NULL);
    g_ptr_array_add(reader->contents->devices, device);
    return TRUE;
}

static gboolean take_run(Reader *reader, const Source *source, const char *row)
{
    KsRun *run = ks_run_new();
    unpack_row(source, row, run, NULL);
    g_ptr_array_add(reader->contents->runs, run);
    return TRUE;
}

static gboolean take_result(Reader *reader, const Source *source, const char *row)
{
    g_autoptr(KsResult) result = ks_result_new(NULL);
    unpack_row(source, row, result, &result->spec);
    if (result->sample_offset < 0 || result->sample_count < 0 ||
        result->sample_count > reader->sample_count - result->sample_offset)
        return FALSE;
    result->samples_s =
        g_memdup2(reader->samples_s + result->sample_offset, result->sample_count * sizeof(double));
    ks_contents_put_result(reader->contents, g_steal_pointer(&result));
    return TRUE;
}

static gboolean read_table(Reader *reader, hid_t file, const char *name, const KsSchema *schema,
                           TakeRow take)
{
    g_auto(Source) source;
    if (!source_open(&source, file, name, schema))
        return FALSE;
    for (guint i = 0; schema == &ks_result_schema && i < source.slots->len; i++) {
        const KsColumn *column = &g_array_index(source.slots, KsSlot, i).column;
        if (!column->field)
            ks_columns_add_param(reader->contents->columns, column->name, column->type);
    }
    hssize_t row_bytes = H5Tget_size(source.type), block_rows = MAX(KS_BLOCK_BYTES / row_bytes, 1);
    g_autofree char *block = g_try_malloc(block_rows * row_bytes);
    for (hssize_t start = 0; start < source.length; start += block_rows) {
        hssize_t count = MIN(block_rows, source.length - start);
        if (!read_range(source.dataset, source.type, start, count, block))
            return FALSE;
        for (hssize_t i = 0; i < count; i++)
            if (!take(reader, &source, block + i * row_bytes))
                return FALSE;
    }
    return TRUE;
}

static gboolean read_datasets(hid_t file, KsContents *contents)
{
    g_auto(KsHandle) samples = H5Dopen2(file, "samples", H5P_DEFAULT);
    hssize_t count = dataset_length(samples);
    g_autofree double *samples_s = count >= 0 ? g_try_new(double, count + 1) : NULL;
    Reader reader = {contents, samples_s, count};
    return read_range(samples, H5T_NATIVE_DOUBLE, 0, count, samples_s) &&
           read_table(&reader, file, "devices", &ks_device_schema, take_device) &&
           read_table(&reader, file, "runs", &ks_run_schema, take_run) &&
           read_table(&reader, file, "results", &ks_result_schema, take_result);
}

static int64_t read_version(hid_t file)
{
    int64_t version = 0;
    g_auto(KsHandle) attribute = H5Aopen(file, "format_version", H5P_DEFAULT);
    g_auto(KsHandle) space = H5Aget_space(attribute);
    if (H5Sget_simple_extent_npoints(space) == 1)
        H5Aread(attribute, H5T_NATIVE_INT64, &version);
    return version;
}

gboolean ks_h5_read(const char *path, KsContents *contents, GError **error)
{
    if (access(path, R_OK) != 0)
        return ks_refuse(error, "%s: %s", path, g_strerror(errno));
    H5dont_atexit(); /* after a damaged file, its clean-up prints pages of its own */
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    /* Files are never changed in place, and HDF5's lock fails on NFS and Lustre. */
    g_auto(KsHandle) unlocked = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(unlocked, FALSE, TRUE);
    g_auto(KsHandle) file = H5Fopen(path, H5F_ACC_RDONLY, unlocked);
    if (file < 0)
        return ks_refuse(error, "%s is not an HDF5 file, or is truncated", path);
    int64_t version = read_version(file);
    if (version < 1)
        return ks_refuse(error, "%s is not a ksweep results file: it has no format_version", path);
    if (version > KS_FORMAT_VERSION)
        return ks_refuse(error,
                         "%s has format %" G_GINT64_FORMAT
                         ", and this ksweep reads up to %d; use a newer one",
                         path, version, KS_FORMAT_VERSION);
    if (!read_datasets(file, contents))
        return ks_refuse(error, "%s is damaged, or is not a ksweep results file", path);
    ks_contents_tidy(contents, NULL);
    return TRUE;
}
