/* An implementation's state. It lies in the task's scratch memory, so the harness frees it. */
#pragma once

#include <ksweep/plugin.h>

static inline ks_status ks_take_scratch(ks_task *task, int64_t bytes, void **memory)
{
    *memory = task->scratch(task, bytes);
    if (!*memory)
        return ks_fail(&task->why, KS_OOM, "no memory for %lld bytes of scratch", (long long)bytes);
    return KS_OK;
}

/* Makes task->state a copy of `initial`. */
static inline ks_status ks_keep_state(ks_task *task, const void *initial, size_t bytes)
{
    KS_TRY(ks_take_scratch(task, (int64_t)bytes, &task->state));
    memcpy(task->state, initial, bytes);
    return KS_OK;
}

/* snprintf to the end of task->algorithm. */
__attribute__((format(printf, 2, 3))) static inline void
ks_report_algorithm(ks_task *task, const char *format, ...)
{
    size_t used = strlen(task->algorithm.text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(task->algorithm.text + used, sizeof task->algorithm.text - used, format, arguments);
    va_end(arguments);
}

/* The row's `threads` is what the implementation was given; this says where it uses fewer. */
static inline void ks_report_threads(ks_task *task, int used)
{
    if (used < task->threads)
        ks_report_algorithm(task, ", on %d of %d threads", used, task->threads);
}

/* The same, where more threads would have helped but the library would not take them. */
static inline void ks_report_thread_limit(ks_task *task, const char *library, int used)
{
    ks_report_threads(task, used);
    if (used < task->threads)
        snprintf(task->remark.text, sizeof task->remark.text,
                 "%s used %d of %d threads: its build or its environment allows no more", library,
                 used, task->threads);
}

static inline ks_status ks_require_f32_or_f64(ks_task *task)
{
    ks_dtype dtype = task->problem->dtype;
    if (dtype == KS_F32 || dtype == KS_F64)
        return KS_OK;
    return ks_fail(&task->why, KS_UNSUPPORTED, "this implementation has f32 and f64, not %s",
                   ks_dtype_name(dtype));
}
