#include "ops/memory_test.h"

#include "cpu/host/host.h"
#include "cpu/state.h"
#include "ops/vector.h"
#include "thread_pool.h"

#define GRAIN_BYTES (32 << 10)
#define BLOCK_WORDS 32 /* compared before any is overwritten */

typedef struct tester {
    uint64_t *words;
    int64_t count;
    int parts;
    ks_memory_log log;
} tester;

static void log_faults(tester *self, int64_t first, const uint64_t *read)
{
    for (int i = 0; i < BLOCK_WORDS; i++)
        if (read[i] != ks_pattern_word(self->log.old, first + i) &&
            __atomic_fetch_add(&self->log.wrong_count, 1, __ATOMIC_RELAXED) == 0)
            ks_log_first_fault(&self->log, first + i, read[i]);
}

/* Each word is read from memory once, so a fault that does not come back is still named. */
KS_VECTORISED static void pass_over(tester *self, ks_range mine)
{
    const ks_memory_pattern old = self->log.old, next = self->log.next;
    const bool reading = self->log.pass > 1;
    uint64_t old_steps[BLOCK_WORDS], next_steps[BLOCK_WORDS], read[BLOCK_WORDS];
    for (int i = 0; i < BLOCK_WORDS; i++) {
        old_steps[i] = i * old.step;
        next_steps[i] = i * next.step;
    }
    for (int64_t first = mine.first; first < mine.first + mine.count; first += BLOCK_WORDS) {
        uint64_t *block = self->words + first, differences = 0;
        uint64_t old_first = ks_pattern_word(old, first), next_first = ks_pattern_word(next, first);
        for (int i = 0; reading && i < BLOCK_WORDS; i++) {
            read[i] = block[i];
            differences |= read[i] ^ (old_first + old_steps[i]);
        }
        for (int i = 0; i < BLOCK_WORDS; i++)
            block[i] = next_first + next_steps[i];
        if (differences)
            log_faults(self, first, read);
    }
}

static void pass_part(void *context, int part, int parts)
{
    tester *self = context;
    pass_over(self,
              ks_range_of_part(self->count, KS_TESTED_PAGE_BYTES / sizeof(uint64_t), part, parts));
}

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    tester *self = task->state;
    ks_begin_pass(&self->log);
    ks_pool_run(self->parts, pass_part, self);
    return KS_OK;
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    ks_pool_keep(KS_IDLE_SPINNING);
    int64_t bytes = ks_tested_bytes(task->problem);
    void *words = NULL;
    KS_TRY(ks_take_scratch(task, bytes, &words));
    tester self = {words, bytes / (int64_t)sizeof(uint64_t), ks_pool_parts(bytes, GRAIN_BYTES)};
    KS_TRY(ks_keep_state(task, &self, sizeof self));
    ks_report_algorithm(task, "%s", ks_instruction_set());
    ks_report_threads(task, self.parts);
    return run(task, operands, stream);
}

static ks_status inspect(ks_task *task)
{
    const tester *self = task->state;
    return ks_memory_verdict(&self->log, self->words, &task->why);
}

const ks_impl ks_memory_test_patterns = {
    .name = "patterns",
    .op = "memory_test",
    .backend = "cpu",
    .help = "a share for each core, read and rewritten in one pass",
    .supports = ks_require_tested_page,
    .prepare = prepare,
    .run = run,
    .release = ks_pool_release,
    .inspect = inspect,
};
