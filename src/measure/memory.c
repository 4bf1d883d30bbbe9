#include "measure/memory.h"

/* A library that allocates its own results starts large ones on a page. If the inputs do too, reads
 * and writes can contend, and PyTorch's layer norm takes up to 18% longer by which pages they got.
 * So those start further in. Of eight skews, this one repeated best on an H100. */
enum { SKEW_BYTES = 0x155400, LEAST_SKEWED_BYTES = 16 << 20 };

typedef struct {
    ks_memory kind;
    int64_t lead_bytes; /* before the data: any skew, and a guard */
    int64_t bytes;      /* with those, and the other guard */
    char *buffer;
} Block;

void ks_memory_init(KsMemory *memory, KsActiveCase *active)
{
    *memory = (KsMemory){active, g_array_new(FALSE, FALSE, sizeof(Block)),
                         active->device->backend->digest ? KS_GUARD_BYTES : 0};
    active->task.host_bytes_left = active->device->host_memory_bytes;
}

void ks_memory_clear(KsMemory *memory)
{
    const KsOpenDevice *device = memory->active->device;
    for (guint i = 0; i < memory->blocks->len; i++) {
        const Block *block = &g_array_index(memory->blocks, Block, i);
        if (block->buffer)
            device->backend->free(device->handle, block->kind, block->buffer);
    }
    g_array_unref(memory->blocks);
}

ks_status ks_memory_check(KsMemory *memory, double host_bytes)
{
    ks_task *task = &memory->active->task;
    double limit_bytes = memory->active->device->host_memory_bytes;
    if (host_bytes <= task->host_bytes_left)
        return KS_OK;
    return ks_fail(&task->why, KS_OOM, "needs %.4g GiB of host memory, and this rank has %.4g GiB",
                   (limit_bytes - task->host_bytes_left + host_bytes) / 0x1p30,
                   limit_bytes / 0x1p30);
}

static ks_status allocate(KsActiveCase *active, Block *block)
{
    const KsOpenDevice *device = active->device;
    void *buffer = NULL;
    ks_status status = device->backend->alloc(device->handle, block->kind, block->bytes, &buffer,
                                              &active->task.why);
    block->buffer = status == KS_OK ? buffer : NULL;
    return status;
}

ks_status ks_memory_take(KsMemory *memory, ks_memory kind, int64_t bytes, void **buffer)
{
    KsActiveCase *active = memory->active;
    gboolean is_skewed = active->impl->deliver && bytes >= LEAST_SKEWED_BYTES;
    int64_t lead_bytes = (is_skewed ? SKEW_BYTES : 0) + memory->guard_bytes;
    int64_t extra_bytes = lead_bytes + memory->guard_bytes;
    bytes = MIN(bytes, INT64_MAX - extra_bytes) + extra_bytes;
    int64_t host_bytes = active->device->is_host || kind != KS_DEVICE_MEMORY ? bytes : 0;
    Block block = {kind, lead_bytes, MAX(bytes, 1)};
    KS_TRY(ks_memory_check(memory, host_bytes));
    KS_TRY(allocate(active, &block));
    active->task.host_bytes_left -= host_bytes;
    g_array_append_val(memory->blocks, block);
    *buffer = block.buffer + lead_bytes;
    return KS_OK;
}

ks_status ks_memory_retake(KsMemory *memory, void **buffer)
{
    const KsOpenDevice *device = memory->active->device;
    Block *block = (Block *)memory->blocks->data;
    while (block->buffer + block->lead_bytes != *buffer)
        block++;
    device->backend->free(device->handle, block->kind, block->buffer);
    KS_TRY(allocate(memory->active, block));
    *buffer = block->buffer + block->lead_bytes;
    return KS_OK;
}
