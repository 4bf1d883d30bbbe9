/* The built-in memory tests, over memory in which one bit flips once, after the third sample. */
#include <dlfcn.h>
#include <ksweep/plugin.h>

#define CUDA_COPY_ANY_DIRECTION 4

static const ks_param options[] = {
    {"offset", "of the byte", KS_INT},
    {"bit", "within it", KS_INT, .max = 7},
    {0},
};

static void *library;
static const ks_impl *real;
static void *(*real_scratch)(ks_task *task, int64_t bytes);
static char *tested;
static int samples;

static void *spy_on_scratch(ks_task *task, int64_t bytes)
{
    void *memory = real_scratch(task, bytes);
    if (2.0 * bytes == task->work->byte_count)
        tested = memory;
    return memory;
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    library = dlopen(task->data, RTLD_NOW);
    const ks_impl *const *impls = ((const ks_module *)dlsym(library, "ksweep_module"))->impls;
    while (strcmp((*impls)->op, "memory_test") != 0)
        impls++;
    real = *impls;
    real_scratch = task->scratch;
    task->scratch = spy_on_scratch;
    samples = 0;
    return real->prepare(task, operands, stream);
}

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    return real->run(task, operands, stream);
}

static void copy_byte(void *to, const void *from)
{
    int (*cuda_copy)(void *, const void *, size_t, int) = dlsym(library, "cudaMemcpy");
    if (cuda_copy)
        cuda_copy(to, from, 1, CUDA_COPY_ANY_DIRECTION);
    else
        memcpy(to, from, 1);
}

static ks_status inspect(ks_task *task)
{
    if (++samples == 3) {
        unsigned char byte = 0;
        copy_byte(&byte, tested + ks_int(&task->options, "offset"));
        byte ^= 1 << ks_int(&task->options, "bit");
        copy_byte(tested + ks_int(&task->options, "offset"), &byte);
    }
    return real->inspect(task);
}

static void release(ks_task *task)
{
    real->release(task);
}

static const ks_impl *const impls[] = {
    &(ks_impl){sizeof(ks_impl), "flipping", "memory_test", "cpu", "flips a bit", options, NULL,
               prepare, run, release, "$ORIGIN/../../lib/ksweep/cpu.so", inspect},
    &(ks_impl){sizeof(ks_impl), "flipping", "memory_test", "cuda", "flips a bit", options, NULL,
               prepare, run, release, "$ORIGIN/../../lib/ksweep/native.so", inspect},
    NULL,
};

KS_MODULE(.impls = impls);
