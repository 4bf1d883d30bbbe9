#include "store/h5_driver.h"

#include <errno.h>
#include <glib.h>
#include <unistd.h>
#if H5_VERSION_GE(1, 13, 0)
#include <H5FDdevelop.h>
#endif

#include "store/files.h"

typedef struct {
    H5FD_t base;
    KsOutput *output;
    haddr_t allocated, written; /* the two ends of the file */
} File;

static H5FD_t *open_file(const char *name, unsigned flags, hid_t access, haddr_t most)
{
    File *file = g_new0(File, 1);
    file->output = *(KsOutput *const *)H5Pget_driver_info(access);
    return &file->base;
}

static herr_t close_file(H5FD_t *base)
{
    g_free(base);
    return 0;
}

static haddr_t get_allocated(const H5FD_t *base, H5FD_mem_t kind)
{
    return ((const File *)base)->allocated;
}

static herr_t set_allocated(H5FD_t *base, H5FD_mem_t kind, haddr_t end)
{
    ((File *)base)->allocated = end;
    return 0;
}

static haddr_t get_written(const H5FD_t *base, H5FD_mem_t kind)
{
    return ((const File *)base)->written;
}

static herr_t read_at(H5FD_t *base, H5FD_mem_t kind, hid_t transfer, haddr_t at, size_t size,
                      void *data)
{
    return ks_read_at(((File *)base)->output->fd, (int64_t)at, data, size) ? 0 : -1;
}

static herr_t write_at(H5FD_t *base, H5FD_mem_t kind, hid_t transfer, haddr_t at, size_t size,
                       const void *data)
{
    File *file = (File *)base;
    KsOutput *output = file->output;
    if (!output->failure &&
        (lseek(output->fd, (off_t)at, SEEK_SET) < 0 || !ks_write_all(output->fd, data, size)))
        output->failure = errno;
    file->written = MAX(file->written, at + size);
    return 0;
}

static herr_t fit_to_allocated(H5FD_t *base, hid_t transfer, hbool_t closing)
{
    File *file = (File *)base;
    if (!file->output->failure && ftruncate(file->output->fd, (off_t)file->allocated) != 0)
        file->output->failure = errno;
    file->written = file->allocated;
    return 0;
}

static const H5FD_class_t driver = {
#if H5_VERSION_GE(1, 13, 0)
    .version = H5FD_CLASS_VERSION,
    .value = H5_VFD_RESERVED, /* the first that HDF5 leaves to private drivers */
#endif
    .name = "ksweep",
    .maxaddr = G_MAXINT64,
    .fc_degree = H5F_CLOSE_STRONG,
    .fapl_size = sizeof(KsOutput *),
    .open = open_file,
    .close = close_file,
    .get_eoa = get_allocated,
    .set_eoa = set_allocated,
    .get_eof = get_written,
    .read = read_at,
    .write = write_at,
    .truncate = fit_to_allocated,
    .fl_map = H5FD_FLMAP_DICHOTOMY,
};

herr_t ks_h5_use_output(hid_t access, KsOutput *output)
{
    static hid_t registered;
    if (registered <= 0)
        registered = H5FDregister(&driver);
    return H5Pset_driver(access, registered, &output);
}
