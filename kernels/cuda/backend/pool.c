#include "cuda/backend/pool.h"

enum { PAGE_BYTES = 2 << 20, LEAST_SLAB_BYTES = 128 << 20 };

/* Between cases the pool keeps at most this part of the card, for the sake of other processes. */
static const double KEPT_SHARE = 0.125;
static const double GIB = 1 << 30;

typedef struct Slab {
    char *start;
    size_t bytes, used_bytes;
    struct Slab *next;
} Slab;

/* Until the case ends, a freed block serves only requests of its own size. */
typedef struct Block {
    void *start;
    size_t bytes;
    bool out;
    struct Block *next;
} Block;

static size_t round_up(size_t bytes, size_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

/* Alignment moves a small GEMM's time by several percent, so the guards must not disturb it: data
 * starts on a multiple of the largest power of two that it holds, up to a page. */
static void *cut(Slab *slab, size_t bytes)
{
    size_t alignment = PAGE_BYTES;
    while (alignment > KS_ALIGNMENT && alignment + 2UL * KS_GUARD_BYTES > bytes)
        alignment /= 2;
    size_t offset = round_up(slab->used_bytes + KS_GUARD_BYTES, alignment) - KS_GUARD_BYTES;
    if (offset + bytes > slab->bytes)
        return NULL;
    slab->used_bytes = offset + bytes;
    return slab->start + offset;
}

/* Gives idle slabs back to the driver, but for the oldest `kept_bytes` of them. */
static void trim(Pool *pool, size_t kept_bytes)
{
    for (Slab **link = &pool->slabs; *link;) {
        Slab *slab = *link;
        if (slab->used_bytes > 0 || slab->bytes <= kept_bytes) {
            kept_bytes -= slab->used_bytes > 0 ? 0 : slab->bytes;
            link = &slab->next;
            continue;
        }
        *link = slab->next;
        cudaFree(slab->start);
        free(slab);
    }
}

static ks_status grow(Pool *pool, size_t bytes, void **buffer, ks_message *why)
{
    size_t free_bytes = 0, total_bytes = 0;
    size_t slab_bytes =
        round_up(bytes > LEAST_SLAB_BYTES ? bytes : LEAST_SLAB_BYTES, PAGE_BYTES) + PAGE_BYTES;
    KS_TRY(cuda_status(cudaMemGetInfo(&free_bytes, &total_bytes), why));
    pool->kept_bytes = KEPT_SHARE * total_bytes;
    /* Libraries take memory of their own, so idle slabs go well before the card is full. */
    if (slab_bytes + pool->kept_bytes > free_bytes) {
        trim(pool, 0);
        KS_TRY(cuda_status(cudaMemGetInfo(&free_bytes, &total_bytes), why));
    }
    if (slab_bytes > free_bytes)
        return ks_fail(why, KS_OOM, "a buffer needs %.3g GiB, and the GPU has %.3g GiB left",
                       slab_bytes / GIB, free_bytes / GIB);

    void *start = NULL;
    KS_TRY(cuda_status(cudaMalloc(&start, slab_bytes), why));
    Slab *slab = malloc(sizeof *slab), **end = &pool->slabs;
    if (!slab) {
        cudaFree(start);
        return ks_fail(why, KS_OOM, "out of host memory");
    }
    *slab = (Slab){start, slab_bytes};
    while (*end)
        end = &(*end)->next;
    *end = slab;
    *buffer = cut(slab, bytes);
    return KS_OK;
}

static ks_status place(Pool *pool, size_t bytes, void **start, ks_message *why)
{
    for (Slab *slab = pool->slabs; slab; slab = slab->next)
        if ((*start = cut(slab, bytes)))
            return KS_OK;
    return grow(pool, bytes, start, why);
}

ks_status pool_alloc(Pool *pool, int64_t bytes, void **buffer, ks_message *why)
{
    size_t wanted_bytes = bytes > 0 ? bytes : 1;
    Block *block = pool->blocks;
    while (block && (block->out || block->bytes != wanted_bytes))
        block = block->next;
    if (!block) {
        void *start = NULL;
        KS_TRY(place(pool, wanted_bytes, &start, why));
        if (!(block = malloc(sizeof *block)))
            return ks_fail(why, KS_OOM, "out of host memory");
        *block = (Block){start, wanted_bytes, .next = pool->blocks};
        pool->blocks = block;
    }
    block->out = true;
    pool->buffers_out++;
    *buffer = block->start;
    return KS_OK;
}

static void start_afresh(Pool *pool, size_t kept_bytes)
{
    while (pool->blocks) {
        Block *block = pool->blocks;
        pool->blocks = block->next;
        free(block);
    }
    for (Slab *slab = pool->slabs; slab; slab = slab->next)
        slab->used_bytes = 0;
    trim(pool, kept_bytes);
}

void pool_free(Pool *pool, void *buffer)
{
    Block *block = pool->blocks;
    while (block && block->start != buffer)
        block = block->next;
    if (!block)
        return;
    block->out = false;
    if (--pool->buffers_out == 0)
        start_afresh(pool, pool->kept_bytes);
}

size_t pool_idle_bytes(const Pool *pool)
{
    size_t bytes = 0;
    for (const Slab *slab = pool->slabs; slab; slab = slab->next)
        bytes += slab->used_bytes > 0 ? 0 : slab->bytes;
    return bytes;
}

void pool_clear(Pool *pool)
{
    start_afresh(pool, 0);
}
