#include "store/h5_table.h"

#include <errno.h>
#include <unistd.h>

#include "model/fault.h"
#include "store/contents.h"

static int64_t read_version(hid_t file)
{
    int64_t version = 0;
    g_auto(KsHandle) attribute = H5Aopen(file, "format_version", H5P_DEFAULT);
    g_auto(KsHandle) space = H5Aget_space(attribute);
    if (H5Sget_simple_extent_npoints(space) == 1)
        H5Aread(attribute, H5T_NATIVE_INT64, &version);
    return version;
}

static gboolean check_version(hid_t file, const char *path, GError **error)
{
    int64_t version = read_version(file);
    if (version < 1)
        return ks_refuse(
            error, "%s is damaged, or not a ksweep results file: it has no format_version", path);
    if (version > KS_FORMAT_VERSION)
        return ks_refuse(error,
                         "%s has format %" G_GINT64_FORMAT
                         ", and this ksweep reads up to %d; use a newer one",
                         path, version, KS_FORMAT_VERSION);
    return TRUE;
}

hid_t ks_h5_open(const char *path, GError **error)
{
    if (access(path, R_OK) != 0) {
        ks_refuse(error, "%s: %s", path, g_strerror(errno));
        return H5I_INVALID_HID;
    }
    ks_h5_hush();
    /* Files are never changed in place, and HDF5's lock fails on NFS and Lustre. */
    g_auto(KsHandle) unlocked = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(unlocked, FALSE, TRUE);
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, unlocked);
    if (file < 0)
        ks_refuse(error, "%s is not an HDF5 file, or is truncated or damaged", path);
    else if (check_version(file, path, error))
        return file;
    ks_handle_close(file);
    return H5I_INVALID_HID;
}

gboolean ks_h5_refuse_damaged(const char *path, GError **error)
{
    return ks_refuse(error, "%s is damaged, or is not a ksweep results file", path);
}

hssize_t ks_h5_length(hid_t dataset)
{
    g_auto(KsHandle) space = H5Dget_space(dataset);
    return H5Sget_simple_extent_ndims(space) == 1 ? H5Sget_simple_extent_npoints(space) : -1;
}

gboolean ks_h5_read_range(hid_t dataset, hid_t type, hsize_t start, hsize_t count, void *data)
{
    g_auto(KsHandle) to = H5Screate_simple(1, &count, NULL), from = H5Dget_space(dataset);
    return data && H5Sselect_hyperslab(from, H5S_SELECT_SET, &start, NULL, &count, NULL) >= 0 &&
           H5Dread(dataset, type, to, from, H5P_DEFAULT, data) >= 0;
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
static gboolean add_member(KsSource *source, const KsSchema *schema, hid_t stored_row,
                           unsigned index)
{
    g_auto(KsHandle) stored = H5Tget_member_type(stored_row, index);
    char *name = H5Tget_member_name(stored_row, index);
    KsColumn column = {ks_intern(name), ks_schema_find(schema, name), .title = ks_intern(name)};
    H5free_memory(name);
    if (!classify(stored, &column.type))
        return FALSE;
    column.initial = ks_value_none(column.type);
    hid_t wanted = column.type == KS_INTEGER  ? H5T_NATIVE_INT64
                   : column.type == KS_NUMBER ? H5T_NATIVE_DOUBLE
                                              : stored;
    KsSlot slot = {column, H5Tget_size(source->type), H5Tget_size(wanted)};
    g_array_append_val(source->slots, slot);
    return H5Tset_size(source->type, slot.offset + slot.size) >= 0 &&
           H5Tinsert(source->type, column.name, slot.offset, wanted) >= 0;
}

/* Every table's first field must be there: that tells ours from another program's. */
gboolean ks_source_open(KsSource *source, hid_t file, const char *name, const KsSchema *schema,
                        gboolean optional)
{
    *source = (KsSource){H5Dopen2(file, name, H5P_DEFAULT), H5Tcreate(H5T_COMPOUND, 1),
                         g_array_new(FALSE, FALSE, sizeof(KsSlot))};
    if (optional && H5Lexists(file, name, H5P_DEFAULT) == 0)
        return TRUE;
    source->length = ks_h5_length(source->dataset);
    g_auto(KsHandle) stored = H5Dget_type(source->dataset);
    if (source->length < 0 || H5Tget_class(stored) != H5T_COMPOUND ||
        H5Tget_member_index(stored, schema->fields[0].name) < 0)
        return FALSE;
    for (int i = 0; i < H5Tget_nmembers(stored); i++)
        if (!add_member(source, schema, stored, i))
            return FALSE;
    return TRUE;
}

void ks_source_clear(KsSource *source)
{
    ks_handle_close(source->dataset);
    ks_handle_close(source->type);
    g_array_unref(source->slots);
}

static gboolean has_expected_types(const KsSource *source)
{
    for (guint i = 0; i < source->slots->len; i++) {
        const KsColumn *column = &g_array_index(source->slots, KsSlot, i).column;
        if (column->field && column->field->initial.type != column->type)
            return FALSE;
    }
    return TRUE;
}

gboolean ks_source_read(const KsSource *source, KsTakeRow take, void *data)
{
    if (!has_expected_types(source))
        return FALSE;
    hssize_t row_bytes = H5Tget_size(source->type), block_rows = MAX(KS_BLOCK_BYTES / row_bytes, 1);
    g_autofree char *block = g_try_malloc(block_rows * row_bytes);
    for (hssize_t start = 0; start < source->length; start += block_rows) {
        hssize_t count = MIN(block_rows, source->length - start);
        if (!ks_h5_read_range(source->dataset, source->type, start, count, block))
            return FALSE;
        for (hssize_t i = 0; i < count; i++)
            if (!take(source, block + i * row_bytes, data))
                return FALSE;
    }
    return TRUE;
}

/* Most texts are those of the row before, and interning is the dear part of reading. */
static KsValue unpack(KsSlot *slot, const char *row)
{
    KsValue value = {slot->column.type};
    const char *cell = row + slot->offset;
    if (value.type == KS_TEXT) {
        if (!slot->last_text || strncmp(slot->last_text, cell, slot->size) != 0) {
            g_autofree char *text = g_strndup(cell, slot->size);
            slot->last_text = ks_intern(text);
        }
        value.text = slot->last_text;
    } else if (value.type == KS_FLAG) {
        value.integer = *cell == 1 ? 1 : *cell == 0 ? 0 : -1;
    } else {
        memcpy(&value.integer, cell, slot->size);
    }
    return value;
}

void ks_source_unpack(const KsSource *source, const char *row, void *record, KsCase *spec)
{
    for (guint i = 0; i < source->slots->len; i++) {
        KsSlot *slot = &g_array_index(source->slots, KsSlot, i);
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
