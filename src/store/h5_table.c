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
    ks_h5_silence_errors();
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
static gboolean add_member(KsTableReader *table, hid_t stored_row, unsigned index)
{
    g_auto(KsHandle) stored = H5Tget_member_type(stored_row, index);
    char *name = H5Tget_member_name(stored_row, index);
    KsColumn column = {ks_intern(name), ks_schema_find(table->schema, name),
                       .title = ks_intern(name)};
    H5free_memory(name);
    if (!classify(stored, &column.type))
        return FALSE;
    column.initial = ks_value_none(column.type);
    hid_t wanted = column.type == KS_INTEGER  ? H5T_NATIVE_INT64
                   : column.type == KS_NUMBER ? H5T_NATIVE_DOUBLE
                                              : stored;
    KsPackedColumn member = {column, H5Tget_size(table->type), H5Tget_size(wanted)};
    g_array_append_val(table->packed, member);
    return H5Tset_size(table->type, member.offset + member.size) >= 0 &&
           H5Tinsert(table->type, column.name, member.offset, wanted) >= 0;
}

/* Every table's first field must be there: that tells ours from another program's. */
gboolean ks_table_reader_open(KsTableReader *table, hid_t file, const char *name,
                              const KsSchema *schema)
{
    *table = (KsTableReader){schema, H5Dopen2(file, name, H5P_DEFAULT), H5Tcreate(H5T_COMPOUND, 1),
                             g_array_new(FALSE, FALSE, sizeof(KsPackedColumn))};
    static const char *const required[] = {"results", "devices", "runs", NULL};
    if (!g_strv_contains(required, name) && H5Lexists(file, name, H5P_DEFAULT) == 0)
        return TRUE;
    table->length = ks_h5_length(table->dataset);
    g_auto(KsHandle) stored = H5Dget_type(table->dataset);
    if (table->length < 0 || H5Tget_class(stored) != H5T_COMPOUND ||
        H5Tget_member_index(stored, schema->fields[0].name) < 0)
        return FALSE;
    for (int i = 0; i < H5Tget_nmembers(stored); i++)
        if (!add_member(table, stored, i))
            return FALSE;
    return TRUE;
}

void ks_table_reader_clear(KsTableReader *table)
{
    ks_handle_close(table->dataset);
    ks_handle_close(table->type);
    g_array_unref(table->packed);
}

static gboolean has_expected_types(const KsTableReader *table)
{
    KS_FOR_EACH_STRUCT (const KsPackedColumn, member, table->packed)
        if (member->column.field && member->column.field->initial.type != member->column.type)
            return FALSE;
    return TRUE;
}

gboolean ks_table_reader_read(const KsTableReader *table, KsTakeRow take, void *data)
{
    if (!has_expected_types(table))
        return FALSE;
    hssize_t row_bytes = H5Tget_size(table->type), block_rows = MAX(KS_BLOCK_BYTES / row_bytes, 1);
    g_autofree char *block = g_try_malloc(block_rows * row_bytes);
    for (hssize_t start = 0; start < table->length; start += block_rows) {
        hssize_t count = MIN(block_rows, table->length - start);
        if (!ks_h5_read_range(table->dataset, table->type, start, count, block))
            return FALSE;
        for (hssize_t i = 0; take && i < count; i++)
            if (!take(table, block + i * row_bytes, data))
                return FALSE;
    }
    return TRUE;
}

/* Most texts are those of the row before, and interning is the dear part of reading. */
static KsValue unpack(KsPackedColumn *member, const char *row)
{
    KsValue value = {member->column.type};
    const char *cell = row + member->offset;
    if (value.type == KS_TEXT) {
        if (!member->last_text || strncmp(member->last_text, cell, member->size) != 0) {
            g_autofree char *text = g_strndup(cell, member->size);
            member->last_text = ks_intern(text);
        }
        value.text = member->last_text;
    } else if (value.type == KS_FLAG) {
        value.integer = *cell == 1 ? 1 : *cell == 0 ? 0 : -1;
    } else {
        memcpy(&value.integer, cell, member->size);
    }
    return value;
}

void ks_table_reader_unpack(const KsTableReader *table, const char *row, void *record, KsCase *spec)
{
    KS_FOR_EACH_STRUCT (KsPackedColumn, member, table->packed) {
        const KsColumn *column = &member->column;
        KsValue value = unpack(member, row);
        if (column->field) {
            ks_field_set(column->field, record, value);
        } else if (spec && !ks_value_equal(value, ks_value_none(column->type))) {
            spec->params = g_renew(KsNamedValue, spec->params, spec->param_count + 1);
            spec->params[spec->param_count++] = (KsNamedValue){column->name, value};
        }
    }
}
