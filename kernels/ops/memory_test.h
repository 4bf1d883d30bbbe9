/* memory_test: each call is a pass, which reads the last pass's pattern from every 64-bit word and
 * writes the next. There are no operands: the implementation takes the memory as scratch, and
 * reports what its passes found through `inspect`. */
#pragma once

#include <ksweep/plugin.h>

#define KS_TESTED_PAGE_BYTES 4096

/* A whole number of pages; 0 in a plan, unless `bytes` is given. */
static inline int64_t ks_tested_bytes(const ks_problem *problem)
{
    int64_t bytes = ks_int(&problem->params, "bytes");
    if (bytes == 0)
        bytes = (int64_t)(ks_real(&problem->params, "fraction") * (double)problem->free_bytes);
    return bytes - bytes % KS_TESTED_PAGE_BYTES;
}

/* As ks_impl.supports. */
static inline ks_status ks_require_tested_page(ks_task *task)
{
    if (ks_tested_bytes(task->problem) > 0)
        return KS_OK;
    return ks_fail(&task->why, KS_UNSUPPORTED, "there is less than a page of %d bytes to test",
                   KS_TESTED_PAGE_BYTES);
}

/* Word i is first + i * step. The step is odd, so no two words are alike, and one that answers to
 * another's address is seen. */
typedef struct ks_memory_pattern {
    uint64_t first, step;
} ks_memory_pattern;

KS_INLINE uint64_t ks_pattern_word(ks_memory_pattern pattern, int64_t index)
{
    return pattern.first + (uint64_t)index * pattern.step;
}

/* Starts zeroed, and lies where the passes run. */
typedef struct ks_memory_log {
    int64_t pass; /* the first is 1, and only writes */
    ks_memory_pattern old, next;
    unsigned long long wrong_count;  /* of words, in all passes */
    int64_t wrong_index, wrong_pass; /* of the one that was found first */
    uint64_t written, read;
} ks_memory_log;

/* A new random pattern is followed by its complement, so two passes try each bit both ways. */
KS_INLINE void ks_begin_pass(ks_memory_log *log)
{
    bool fresh = ++log->pass % 2;
    log->old = log->next;
    log->next.first = fresh ? ks_digest_term((uint64_t)log->pass, 0) : ~log->old.first;
    log->next.step = fresh ? ks_digest_term((uint64_t)log->pass, 1) | 1 : 0 - log->old.step;
}

/* For whichever thread raised wrong_count from 0. */
KS_INLINE void ks_log_first_fault(ks_memory_log *log, int64_t index, uint64_t read)
{
    log->wrong_index = index;
    log->wrong_pass = log->pass;
    log->written = ks_pattern_word(log->old, index);
    log->read = read;
}

static inline ks_status ks_memory_verdict(const ks_memory_log *log, const uint64_t *words,
                                          ks_message *why)
{
    if (log->wrong_count == 0)
        return KS_OK;
    return ks_fail(why, KS_WRONG,
                   "bit %d of the word at address %p (offset %lld) is wrong: pass %lld read "
                   "0x%016llx for 0x%016llx; wrong words: %llu",
                   __builtin_ctzll(log->read ^ log->written),
                   (const void *)(words + log->wrong_index), (long long)log->wrong_index * 8,
                   (long long)log->wrong_pass, (unsigned long long)log->read,
                   (unsigned long long)log->written, log->wrong_count);
}
