/* An implementation in C of an op in numpy_ops.py. */
#include <ksweep/plugin.h>

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    const ks_operand *out = task->work->operands[1];
    int64_t hidden = out->dims[1], skipped = ks_int(&task->options, "skipped");
    for (int64_t i = 0; i < out->count - skipped; i++) {
        int64_t at = i + i / hidden * hidden;
        double gate = ks_load(out->dtype, operands[0], at + hidden);
        ks_store(out->dtype, operands[1], i,
                 ks_load(out->dtype, operands[0], at) / (1 + exp(-gate)));
    }
    return KS_OK;
}

static const ks_param options[] = {{"skipped", "elements at the end", KS_INT}, {0}};

static const ks_impl on_host = {
    .name = "in_c", .op = "glu", .backend = "cpu", .options = options, .run = run};

static const ks_impl *const impls[] = {&on_host, NULL};

KS_MODULE(.impls = impls);
