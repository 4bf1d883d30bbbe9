/* Shares a check among the device's threads, in pieces. */
#pragma once

#include "thread_pool.h"

typedef struct ks_pieces {
    int64_t count;
    double cost;          /* of all, in scalars that are read; sets the number of threads */
    int64_t memory_bytes; /* for each thread; zeroed before its first piece */
    const void *context;
    /* `check` has the thread's own comparisons, and the threads that the piece may use in turn. */
    void (*run)(ks_check *check, const void *context, int64_t piece, void *memory);
} ks_pieces;

/* Fails only for want of the memory. */
ks_status ks_check_pieces(ks_check *check, ks_pieces pieces);

/* Piece number `piece` of `total` items, in pieces of `size`. */
static inline ks_range ks_piece(int64_t total, int64_t size, int64_t piece)
{
    return (ks_range){piece * size, ks_min(size, total - piece * size)};
}
