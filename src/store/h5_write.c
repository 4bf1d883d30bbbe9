#include "store/h5.h"

#include <errno.h>

#include "store/h5_common.h"
#include "store/h5_driver.h"

#define DEFLATE_LEVEL 1
#define MAX_DEFLATED_SAMPLES (4 << 20) /* noise: a second for each 50 MB, to save a third */

static const KsField column_info_fields[] = {
    {"name", offsetof(KsColumnInfo, name), {KS_TEXT, .text = ""}},
    {"role", offsetof(KsColumnInfo, role), {KS_TEXT, .text = ""}},
    {"unit", offsetof(KsColumnInfo, unit), {KS_TEXT, .text = ""}},
    {"default", offsetof(KsColumnInfo, initial), {KS_TEXT, .text = ""}},
    {"help", offsetof(KsColumnInfo, help), {KS_TEXT, .text = ""}},
};

const KsSchema ks_column_info_schema = KS_SCHEMA(column_info_fields, KsColumnInfo);

typedef struct {
    hid_t file;
    KsOutput output;
} Writer;

static GArray *lay_out(const GArray *columns, const GPtrArray *records)
{
    GArray *packed = g_array_new(FALSE, FALSE, sizeof(KsPackedColumn));
    size_t offset = 0;
    KS_FOR_EACH_STRUCT (const KsColumn, column, columns) {
        KsPackedColumn member = {*column, offset};
        KsType type = member.column.type;
        member.size = type == KS_INTEGER || type == KS_NUMBER ? 8 : 1;
        for (guint row = 0; type == KS_TEXT && row < records->len; row++)
            member.size =
                MAX(member.size, strlen(ks_column_get(&member.column, records->pdata[row]).text));
        offset += member.size;
        g_array_append_val(packed, member);
    }
    return packed;
}

/* A field's flag is the enum that h5py reads as bool. A parameter's may also be -1. */
static hid_t column_type(const KsPackedColumn *member)
{
    const KsColumn *column = &member->column;
    if (column->type == KS_TEXT) {
        hid_t type = H5Tcopy(H5T_C_S1);
        H5Tset_size(type, member->size);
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

static hid_t row_type(const GArray *packed)
{
    const KsPackedColumn *last = &g_array_index(packed, KsPackedColumn, packed->len - 1);
    hid_t type = H5Tcreate(H5T_COMPOUND, last->offset + last->size);
    for (const KsPackedColumn *member = (KsPackedColumn *)packed->data; member <= last; member++) {
        g_auto(KsHandle) type_of_column = column_type(member);
        H5Tinsert(type, member->column.title, member->offset, type_of_column);
    }
    return type;
}

static void pack(const GArray *packed, const void *record, char *row)
{
    KS_FOR_EACH_STRUCT (const KsPackedColumn, member, packed) {
        KsValue value = ks_column_get(&member->column, record);
        if (value.type == KS_TEXT)
            strncpy(row + member->offset, value.text, member->size);
        else if (value.type == KS_FLAG)
            row[member->offset] = (char)value.integer;
        else
            memcpy(row + member->offset, &value.integer, member->size);
    }
}

/* A dataset of at most `most` rows, written a block at a time. */
typedef struct {
    const Writer *writer;
    KsHandle type, dataset;
    GArray *packed; /* of a table */
    char *block;
    hsize_t most, row_bytes, block_rows, held, written;
    gboolean failed;
} Stream;

/* Takes `type`, and `packed`, which is NULL for samples. */
static Stream stream_open(const Writer *writer, const char *name, hid_t type, GArray *packed,
                          hsize_t most)
{
    Stream stream = {writer, type, .packed = packed, .most = most, .row_bytes = H5Tget_size(type)};
    hsize_t room = MAX(most, 1);
    stream.block_rows = CLAMP(KS_BLOCK_BYTES / stream.row_bytes, 1, room);
    stream.block = g_malloc(stream.block_rows * stream.row_bytes);
    g_auto(KsHandle) space = H5Screate_simple(1, &most, &room);
    g_auto(KsHandle) creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, 1, &stream.block_rows);
    if (packed || most <= MAX_DEFLATED_SAMPLES) {
        H5Pset_shuffle(creation);
        H5Pset_deflate(creation, DEFLATE_LEVEL);
    }
    H5Pset_fletcher32(creation);
    stream.dataset =
        H5Dcreate2(writer->file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    stream.failed = stream.dataset < 0;
    return stream;
}

static void stream_flush(Stream *stream)
{
    g_auto(KsHandle) from = H5Screate_simple(1, &stream->held, NULL);
    g_auto(KsHandle) to = H5Dget_space(stream->dataset);
    stream->failed =
        stream->failed || stream->writer->output.failure ||
        H5Sselect_hyperslab(to, H5S_SELECT_SET, &stream->written, NULL, &stream->held, NULL) < 0 ||
        H5Dwrite(stream->dataset, stream->type, from, to, H5P_DEFAULT, stream->block) < 0;
    stream->written += stream->held;
    stream->held = 0;
}

/* Where the next rows go; `*count` is cut to those that fit there. */
static char *stream_take(Stream *stream, hsize_t *count)
{
    if (stream->held == stream->block_rows)
        stream_flush(stream);
    *count = MIN(*count, stream->block_rows - stream->held);
    stream->held += *count;
    return stream->block + (stream->held - *count) * stream->row_bytes;
}

static gboolean stream_close(Stream *stream)
{
    if (stream->held > 0)
        stream_flush(stream);
    if (stream->written < stream->most && !stream->failed)
        stream->failed = H5Dset_extent(stream->dataset, &stream->written) < 0;
    stream->failed |= H5Dclose(stream->dataset) < 0;
    ks_handle_close(stream->type);
    g_clear_pointer(&stream->packed, g_array_unref);
    g_free(stream->block);
    return !stream->failed;
}

/* Its texts are as wide as the longest in `records`. */
static Stream table_open(const Writer *writer, const char *name, const GArray *columns,
                         const GPtrArray *records, hsize_t most)
{
    GArray *packed = lay_out(columns, records);
    return stream_open(writer, name, row_type(packed), packed, most);
}

static void table_add(const void *record, void *data)
{
    Stream *table = data;
    pack(table->packed, record, stream_take(table, &(hsize_t){1}));
}

static gboolean write_rows(const Writer *writer, const char *name, const GArray *columns,
                           const GPtrArray *records)
{
    Stream table = table_open(writer, name, columns, records, records->len);
    for (guint row = 0; row < records->len && !table.failed; row++)
        table_add(records->pdata[row], &table);
    return stream_close(&table);
}

static gboolean write_records(const Writer *writer, const char *name, const KsSchema *schema,
                              const GPtrArray *records)
{
    g_autoptr(GArray) columns = ks_columns_new(schema);
    return write_rows(writer, name, columns, records);
}

static gboolean write_column_info(const Writer *writer, const GArray *columns)
{
    g_autoptr(GPtrArray) infos = g_ptr_array_new_with_free_func(g_free);
    KS_FOR_EACH_STRUCT (const KsColumn, column, columns) {
        KsValue initial = column->initial;
        if (initial.type == KS_FLAG && initial.integer < 0)
            initial.type = KS_INTEGER;
        g_autoptr(GString) text = g_string_new("");
        ks_value_append(text, initial);
        g_ptr_array_add(infos, KS_NEW(KsColumnInfo, column->title, ks_role_name(column->role),
                                      column->unit ? column->unit : "", ks_intern(text->str),
                                      column->help ? column->help : ""));
    }
    return write_records(writer, "columns", &ks_column_info_schema, infos);
}

static gboolean write_samples(const Writer *writer, const GPtrArray *results,
                              KsSampleStore *samples)
{
    hsize_t total = 0;
    KS_FOR_EACH (const KsResult, result, results)
        total += result->sample_count;
    Stream stream = stream_open(writer, "samples", H5Tcopy(H5T_NATIVE_DOUBLE), NULL, total);
    for (guint row = 0; row < results->len && !stream.failed; row++) {
        const KsResult *result = results->pdata[row];
        g_autofree double *samples_s = ks_sample_store_get(samples, result);
        for (hsize_t done = 0, count; (count = result->sample_count - done) > 0; done += count) {
            char *to = stream_take(&stream, &count);
            memcpy(to, samples_s + done, count * sizeof(double));
        }
    }
    return stream_close(&stream);
}

static gboolean write_readings(const Writer *writer, KsSampleStore *samples)
{
    g_autoptr(GArray) columns = ks_columns_new(&ks_reading_schema);
    g_autoptr(GPtrArray) widest = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(widest, ks_record_new(&ks_reading_schema));
    ((KsReading *)widest->pdata[0])->throttle = ks_throttle_words(~0U);
    Stream table = table_open(writer, "sensors", columns, widest, samples->reading_count);
    ks_sample_store_each_reading(samples, table_add, &table);
    return stream_close(&table);
}

static gboolean write_version(hid_t file)
{
    g_auto(KsHandle) scalar = H5Screate(H5S_SCALAR);
    g_auto(KsHandle) attribute =
        H5Acreate2(file, "format_version", H5T_NATIVE_INT64, scalar, H5P_DEFAULT, H5P_DEFAULT);
    return H5Awrite(attribute, H5T_NATIVE_INT64, &(int64_t){KS_FORMAT_VERSION}) >= 0;
}

gboolean ks_h5_write(int fd, const KsContents *contents, KsSampleStore *samples)
{
    ks_h5_silence_errors();
    Writer writer = {.output = {fd}};
    g_auto(KsHandle) access = H5Pcreate(H5P_FILE_ACCESS);
    /* The oldest format in which all metadata has a checksum: in 1.8's, the chunks' index has none.
     */
    H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110);
    gboolean written =
        ks_h5_use_output(access, &writer.output) >= 0 &&
        (writer.file = H5Fcreate("results", H5F_ACC_TRUNC, H5P_DEFAULT, access)) >= 0 &&
        write_version(writer.file) && write_column_info(&writer, contents->columns) &&
        write_rows(&writer, "results", contents->columns, contents->results) &&
        write_rows(&writer, "attempts", contents->columns, contents->attempts) &&
        write_records(&writer, "devices", &ks_device_schema, contents->devices) &&
        write_records(&writer, "runs", &ks_run_schema, contents->runs) &&
        write_records(&writer, "workloads", &ks_workload_schema, contents->workloads) &&
        write_samples(&writer, contents->results, samples) && write_readings(&writer, samples);
    written &= H5Fclose(writer.file) >= 0;
    errno = writer.output.failure ? writer.output.failure : EIO;
    return written && !writer.output.failure;
}
