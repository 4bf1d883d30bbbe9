/* A case as its op sees it: the bridge between the model's records and the plugin's structs. */
#pragma once

#include "model/records.h"

#define KS_MAX_PARAMS 32 /* of an op, and options of an implementation */

/* Storage behind a ks_values. It points into itself, so it is never copied. */
typedef struct {
    ks_values view;
    const char *names[KS_MAX_PARAMS + 1];
    ks_value values[KS_MAX_PARAMS];
} KsBinding;

/* Binds each of `params` to its fallback. */
void ks_binding_init(KsBinding *binding, const ks_param *params);

/* Points into itself, so it is never copied. */
typedef struct {
    const ks_op *op;
    KsBinding params; /* in the op's order */
    ks_problem problem;
    ks_work work;
    ks_operand operands[KS_MAX_OPERANDS + 1];
    int input_count; /* the outputs follow */
} KsProblem;

/* The parameters start at their fallbacks; set `params.values`, then describe. */
void ks_problem_init(KsProblem *problem, const ks_op *op, ks_dtype dtype);
void ks_problem_init_from_case(KsProblem *problem, const ks_op *op, const KsCase *spec);

/* Normalises the parameters and fills `work`. KS_ERROR means that there is no such problem, or
 * that a size overflows; KS_UNSUPPORTED, that the op does not define the type. Every operand then
 * has a shape, and every output what it takes from the work and the op. */
ks_status ks_problem_describe(KsProblem *problem, ks_message *why);

/* Writes a described problem into `spec`: op, tier, type, parameters, their text, the counts, the
 * cost and both ids. The case's backend, implementation, settings and `id_options` must be set. */
void ks_problem_fill_case(const KsProblem *problem, KsCase *spec);

/* A copy of a case that was filled in this process, at another repeat and with the id for that. */
KsCase *ks_case_repeated(const KsCase *spec, const ks_op *op, int64_t repeat);

static inline int64_t ks_operand_bytes(const ks_operand *operand)
{
    return ks_times(operand->count, ks_dtype_bytes(operand->dtype));
}
