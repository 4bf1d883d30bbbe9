/* Two implementations of wait that do nothing, with options of every type for sweeps to set. */
#include <ksweep/plugin.h>

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    return KS_OK;
}

static const char *const plans[] = {"estimate", "measure", NULL};

static const ks_param tiled_options[] = {
    {"tile", "a count", KS_INT, .fallback = {32}, .min = 1, .max = 1024},
    {"plan", "a choice", KS_CHOICE, .choices = plans},
    {"fast", "a flag", KS_BOOL},
    {"alpha", "a number", KS_REAL, .fallback = {.real = 1}, .min = -10},
    {"patience", "a time", KS_SECONDS, .fallback = {.real = 1}},
    {0},
};

static const ks_impl tiled = {.size = sizeof(ks_impl),
                              .name = "tiled",
                              .op = "wait",
                              .backend = "cpu",
                              .options = tiled_options,
                              .run = run};

static const ks_impl plain = {
    .size = sizeof(ks_impl), .name = "plain", .op = "wait", .backend = "cpu", .run = run};

static const ks_impl *const impls[] = {&tiled, &plain, NULL};

KS_MODULE(.impls = impls);
