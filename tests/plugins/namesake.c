/* An op whose keys have names that ksweep took after its first release. */
#include <ksweep/plugin.h>

static const ks_param params[] = {
    {"neighbours", "also a setting", KS_INT, .fallback = {1}},
    {"columns", "also a sweep key", KS_INT, .fallback = {1}},
    {"column_major", "also a sweep key, which is a flag", KS_REAL},
    {"causal", "also attention's flag", KS_CHOICE,
     .choices = (const char *const[]){"none", "past", NULL}},
    {0},
};

static const ks_shorthand shorthands[] = {
    {"digest", "also a column", (const char *const[]){"neighbours", "columns", NULL}},
    {0},
};

static ks_status describe(const ks_problem *problem, ks_work *work, ks_message *why)
{
    return KS_OK;
}

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    return KS_OK;
}

static const ks_op op = {.size = sizeof(ks_op),
                         .name = "namesake",
                         .help = "does nothing",
                         .params = params,
                         .shorthands = shorthands,
                         .describe = describe};
static const ks_impl impl = {
    .size = sizeof(ks_impl), .name = "idle", .op = "namesake", .backend = "cpu", .run = run};
static const ks_op *const ops[] = {&op, NULL};
static const ks_impl *const impls[] = {&impl, NULL};

KS_MODULE(.ops = ops, .impls = impls);
