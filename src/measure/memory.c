#include "measure/memory.h"

/* Where operands lie can move a time by a sixth. So each repeat after the first shifts them by
 * steps of its own, the same on every device. A GPU's steps keep an operand's alignment, which
 * libraries count on. A CPU's change both its pages and its place within them. */
enum { PLACES = 11, GPU_PAGE_BYTES = 2 << 20, HOST_STEP_BYTES = 4096 + KS_ALIGNMENT };

typedef struct {
    ks_memory kind;
    int64_t lead_bytes; /* before the data: any shift, and a guard */
    int64_t bytes;      /* with those, the other guard and any unused steps */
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
    KS_FOR_EACH_STRUCT (const Block, block, memory->blocks)
        if (block->buffer)
            device->backend->free(device->handle, block->kind, block->buffer);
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
    void *buffer = NULL;
    ks_status status = KS_CALL_BACKEND(active, alloc, block->kind, block->bytes, &buffer);
    block->buffer = status == KS_OK ? buffer : NULL;
    return status;
}

/* The operands come first. Those that fill half of the memory stay, so that they still fit. */
static int64_t step_bytes(const KsMemory *memory, ks_memory kind, int64_t bytes)
{
    const KsActiveCase *active = memory->active;
    const KsProblem *problem = &active->problem;
    double all_bytes = 0;
    for (int i = 0; i < problem->work.operand_count; i++)
        all_bytes += (double)ks_operand_bytes(&problem->operands[i]);
    gboolean is_tight = problem->problem.free_bytes && 2 * all_bytes > problem->problem.free_bytes;
    if (active->spec->repeat == 0 || kind != KS_DEVICE_MEMORY || is_tight ||
        memory->device_blocks >= problem->work.operand_count)
        return 0;
    int64_t step = GPU_PAGE_BYTES;
    while (step > KS_ALIGNMENT && step > bytes)
        step /= 2;
    return active->device->is_host ? HOST_STEP_BYTES : step;
}

ks_status ks_memory_take(KsMemory *memory, ks_memory kind, int64_t bytes, void **buffer)
{
    KsActiveCase *active = memory->active;
    int64_t step = step_bytes(memory, kind, bytes);
    memory->device_blocks += kind == KS_DEVICE_MEMORY;
    int64_t steps = active->spec->repeat * memory->device_blocks % PLACES;
    int64_t lead_bytes = steps * step + memory->guard_bytes;
    int64_t extra_bytes = (PLACES - 1) * step + 2 * memory->guard_bytes;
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
