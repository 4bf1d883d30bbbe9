#include "store/h5.h"

#include "model/fault.h"
#include "store/h5_common.h"

#define DEFLATE_LEVEL 3

static GArray *lay_out(const GArray *columns, const GPtrArray *records)
{
    GArray *slots = g_array_new(FALSE, FALSE, sizeof(KsSlot));
    size_t offset = 0;
    for (guint i = 0; i < columns->len; i++) {
        KsSlot slot = {g_array_index(columns, KsColumn, i), offset};
        KsType type = slot.column.type;
        slot.size = type == KS_INTEGER || type == KS_NUMBER ? 8 : 1;
        for (guint row = 0; type == KS_TEXT && row < records->len; row++)
            slot.size =
                MAX(slot.size, strlen(ks_column_get(&slot.column, records->pdata[row]).text));
        offset += slot.size;
        g_array_append_val(slots, slot);
    }
    return slots;
}

/* A field's flag is the enum that h5py reads as bool. A parameter's may also be -1. */
static hid_t slot_type(const KsSlot *slot)
{
    const KsColumn *column = &slot->column;
    if (column->type == KS_TEXT) {
        hid_t type = H5Tcopy(H5T_C_S1);
        H5Tset_size(type, slot->size);
        H5Tset_strpad(type, H5T_STR_NULLPAD);
        H5Tset_cset(type, H5T_CSET_UTF8);
        return type;
    }
    if (column->type != KS_FLAG)
        return H5Tcopy(column->type == KS_INTEGER ? H5T_NATIVE_INT64 : H5T_NATIVE_DOUBLE);
    if (!column->field)
        return H5Tcopy(H5T_NATIVE_INT8);
    hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
    H5Tenum_insert(type, "FALSE", &(int8_t){0});
    H5Tenum_insert(type, "TRUE", &(int8_t){1});
    return type;
}

static hid_t row_type(const GArray *slots)
{
    const KsSlot *last = &g_array_index(slots, KsSlot, slots->len - 1);
    hid_t type = H5Tcreate(H5T_COMPOUND, last->offset + last->size);
    for (const KsSlot *slot = (KsSlot *)slots->data; slot <= last; slot++) {
        g_auto(KsHandle) member = slot_type(slot);
        H5Tinsert(type, slot->column.name, slot->offset, member);
    }
    return type;
}

static void pack(const GArray *slots, const void *record, char *row)
{
    for (guint i = 0; i < slots->len; i++) {
        const KsSlot *slot = &g_array_index(slots, KsSlot, i);
        KsValue value = ks_column_get(&slot->column, record);
        if (value.type == KS_TEXT)
            strncpy(row + slot->offset, value.text, slot->size);
        else if (value.type == KS_FLAG)
            row[slot->offset] = (char)value.integer;
        else
            memcpy(row + slot->offset, &value.integer, slot->size);
    }
}

static hsize_t block_length(hid_t type, hsize_t length)
{
    return CLAMP(KS_BLOCK_BYTES / H5Tget_size(type), 1, MAX(length, 1));
}

static hid_t create_dataset(hid_t file, const char *name, hid_t type, hsize_t length)
{
    hsize_t chunk = block_length(type, length), most = MAX(length, 1);
    g_auto(KsHandle) space = H5Screate_simple(1, &length, &most);
    g_auto(KsHandle) creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, 1, &chunk);
    H5Pset_shuffle(creation);
    H5Pset_deflate(creation, DEFLATE_LEVEL);
    H5Pset_fletcher32(creation);
    return H5Dcreate2(file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
}

static gboolean write_range(hid_t dataset, hid_t type, hsize_t start, hsize_t count,
                            const void *data)
{
    g_auto(KsHandle) from = H5Screate_simple(1, &count, NULL), to = H5Dget_space(dataset);
    return H5Sselect_hyperslab(to, H5S_SELECT_SET, &start, NULL, &count, NULL) >= 0 &&
           H5Dwrite(dataset, type, from, to, H5P_DEFAULT, data) >= 0;
}

static gboolean write_records(hid_t file, const char *name, const GArray *columns,
                              const GPtrArray *records)
{
    g_autoptr(GArray) slots = lay_out(columns, records);
    g_auto(KsHandle) type = row_type(slots);
    g_auto(KsHandle) dataset = create_dataset(file, name, type, records->len);
    size_t row_bytes = H5Tget_size(type), block_rows = block_length(type, records->len);
    g_autofree char *block = g_malloc(block_rows * row_bytes);
    for (size_t start = 0; start < records->len; start += block_rows) {
        size_t count = MIN(block_rows, records->len - start);
        for (size_t i = 0; i < count; i++)
            pack(slots, records->pdata[start + i], block + i * row_bytes);
        if (!write_range(dataset, type, start, count, block))
            return FALSE;
    }
    return dataset >= 0;
}

static gboolean write_samples(hid_t file, const GPtrArray *results)
{
    hsize_t total = 0, written = 0;
    for (guint row = 0; row < results->len; row++)
        total += ((const KsResult *)results->pdata[row])->sample_count;
    g_auto(KsHandle) dataset = create_dataset(file, "samples", H5T_NATIVE_DOUBLE, total);
    hsize_t block_samples = block_length(H5T_NATIVE_DOUBLE, total), count = 0;
    g_autofree double *block = g_new(double, block_samples);
    for (guint row = 0; row < results->len; row++) {
        const KsResult *result = results->pdata[row];
        for (int64_t i = 0; i < result->sample_count; i++) {
            block[count++] = result->samples_s[i];
            if (count < block_samples && written + count < total)
                continue;
            if (!write_range(dataset, H5T_NATIVE_DOUBLE, written, count, block))
                return FALSE;
            written += count;
            count = 0;
        }
    }
    return dataset >= 0;
}

static gboolean write_version(hid_t file)
{
    g_auto(KsHandle) scalar = H5Screate(H5S_SCALAR);
    g_auto(KsHandle) attribute =
        H5Acreate2(file, "format_version", H5T_NATIVE_INT64, scalar, H5P_DEFAULT, H5P_DEFAULT);
    return H5Awrite(attribute, H5T_NATIVE_INT64, &(int64_t){KS_FORMAT_VERSION}) >= 0;
}

GBytes *ks_h5_encode(const KsContents *contents, GError **error)
{
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    g_auto(KsHandle) access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_core(access, KS_BLOCK_BYTES, FALSE);
    H5Pset_libver_bounds(access, H5F_LIBVER_EARLIEST, H5F_LIBVER_V18); /* for older readers */
    /* HDF5 looks for the name on disk even so; nothing can have this one. */
    g_auto(KsHandle) file = H5Fcreate("/dev/null/results", H5F_ACC_TRUNC, H5P_DEFAULT, access);
    g_autoptr(GArray) device_columns = ks_columns_new(&ks_device_schema);
    g_autoptr(GArray) run_columns = ks_columns_new(&ks_run_schema);
    gboolean written = write_version(file) &&
                       write_records(file, "results", contents->columns, contents->results) &&
                       write_samples(file, contents->results) &&
                       write_records(file, "devices", device_columns, contents->devices) &&
                       write_records(file, "runs", run_columns, contents->runs) &&
                       H5Fflush(file, H5F_SCOPE_LOCAL) >= 0;
    ssize_t size = written ? H5Fget_file_image(file, NULL, 0) : 0;
    g_autofree void *image = size > 0 ? g_malloc(size) : NULL;
    if (!image || H5Fget_file_image(file, image, size) != size) {
        ks_system_fault(error, "HDF5 could not build the file");
        return NULL;
    }
    return g_bytes_new_take(g_steal_pointer(&image), size);
}
