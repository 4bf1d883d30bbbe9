#include "ops/checkers/pieces.h"

#include <pthread.h>
#include <sys/mman.h>

#define GRAIN 2e5 /* scalars that pay for starting a thread */
#define HUGE_FROM_BYTES (32 << 20)
#define PAGE_BYTES 4096

typedef struct shared {
    ks_check *check;
    ks_pieces pieces;
    char *memory;
    _Atomic int64_t next;
    pthread_mutex_t lock; /* of check->comparisons */
} shared;

static void run_part(void *context, int part, int parts)
{
    shared *all = context;
    const ks_pieces *pieces = &all->pieces;
    ks_check own = *all->check;
    ks_comparison comparisons[KS_MAX_OPERANDS];
    for (int i = 0; i < own.work->operand_count; i++)
        comparisons[i] = (ks_comparison){.allowed_error = own.comparisons[i].allowed_error,
                                         .allowed_ratio = own.comparisons[i].allowed_ratio};
    own.comparisons = comparisons;
    own.threads = 1;
    char *memory = all->memory ? all->memory + part * pieces->memory_bytes : NULL;
    for (int64_t piece; (piece = all->next++) < pieces->count;)
        pieces->run(&own, pieces->context, piece, memory);
    pthread_mutex_lock(&all->lock);
    for (int i = 0; i < own.work->operand_count; i++)
        ks_merge(&all->check->comparisons[i], &comparisons[i]);
    pthread_mutex_unlock(&all->lock);
}

static int count_threads(const ks_check *check, const ks_pieces *pieces)
{
    if (check->threads <= 1)
        return 1;
    ks_pool_find_cores();
    int64_t wanted = ks_min(check->threads, ks_pool_parts(pieces->cost, GRAIN));
    return (int)ks_min(wanted, pieces->count);
}

/* The memory is mapped, since freeing a large block would change how malloc serves later cases. */
ks_status ks_check_pieces(ks_check *check, ks_pieces pieces)
{
    int threads = count_threads(check, &pieces);
    pieces.memory_bytes = ks_divide_up(pieces.memory_bytes, PAGE_BYTES) * PAGE_BYTES;
    int64_t bytes = threads * pieces.memory_bytes;
    void *memory = NULL;
    if (bytes > 0)
        memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return ks_fail(&check->why, KS_OOM, "no memory for the check");
    if (pieces.memory_bytes >= HUGE_FROM_BYTES)
        madvise(memory, bytes, MADV_HUGEPAGE);
    if (threads > 1)
        ks_pool_run(threads, run_part,
                    &(shared){check, pieces, memory, .lock = PTHREAD_MUTEX_INITIALIZER});
    else
        for (int64_t piece = 0; piece < pieces.count; piece++)
            pieces.run(check, pieces.context, piece, memory);
    if (memory)
        munmap(memory, bytes);
    return KS_OK;
}
