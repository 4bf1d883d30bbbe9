#include "check/new_inputs.h"

#include "check/bounds.h"
#include "measure/operands.h"

#define SEED_STEP 1000003 /* beyond the seeds of any op's operands and ranks */
#define MOST_HARD_CALLS 256

gboolean ks_change_seeds(KsActiveCase *active)
{
    gboolean changed = FALSE;
    for (ks_operand *input = active->problem.operands; input->role != KS_OUTPUT; input++) {
        if (input->role == KS_ACTIVATION) {
            input->seed += SEED_STEP;
            changed = TRUE;
        }
    }
    return changed;
}

ks_status ks_write_activations(KsActiveCase *active)
{
    return ks_agree(active, ks_operands_reset(active->operands, 1, KS_ACTIVATIONS));
}

static ks_status judge(KsActiveCase *active, KsInputs inputs, uint64_t old_digest,
                       KsAccuracy *accuracy)
{
    ks_status status = ks_check_outputs(active, inputs, accuracy);
    ks_message found = active->task.why;
    uint64_t digest = 0;
    if (status != KS_WRONG)
        return status;
    KS_TRY(ks_digest_outputs(active, &digest));
    return ks_fail(&active->task.why, KS_WRONG, "%son %s inputs, %s",
                   digest && digest == old_digest ? "the kernel keeps its answer: " : "",
                   inputs == KS_HARD_INPUTS ? "hard" : "new", found.text);
}

/* The old answer is left in the outputs, for a kernel that looks there. The inputs are held to
 * their digests across this one call too, in case two calls undo each other's change. */
static ks_status make_first_call(KsSampler *sampler, double *call_s)
{
    KsActiveCase *active = sampler->active;
    KsInputDigests digests;
    KS_TRY(ks_write_activations(active));
    KS_TRY(ks_agree(active, ks_digest_inputs(active, &digests)));
    KS_TRY(ks_sampler_take(sampler, call_s));
    return ks_agree(active, ks_check_inputs_unchanged(active, &digests));
}

static gboolean have_equal_values(const ks_operand *a, const ks_operand *b)
{
    const ks_pattern *p = &a->pattern, *q = &b->pattern;
    return !a->generate && !b->generate && a->seed == b->seed && a->offset == b->offset &&
           a->spread == b->spread && p->period == q->period && p->phase == q->phase &&
           p->peak == q->peak && p->sparse == q->sparse && p->line_run == q->line_run &&
           p->line_count == q->line_count;
}

static ks_status make_later_call(KsSampler *sampler, const ks_operand *last)
{
    KsActiveCase *active = sampler->active;
    ks_status status = KS_OK;
    for (int i = 0; status == KS_OK && i < active->problem.input_count; i++)
        if (last[i].role == KS_ACTIVATION &&
            !have_equal_values(&active->problem.operands[i], &last[i]))
            status = ks_operands_reset_one(active->operands, 0, i);
    KS_TRY(ks_agree(active, status));
    ks_report_progress(active);
    return ks_sampler_take_untimed(sampler);
}

ks_status ks_check_new_inputs(KsSampler *sampler, uint64_t old_digest, double *first_s,
                              KsAccuracy *accuracy)
{
    KsActiveCase *active = sampler->active;
    KsProblem *problem = &active->problem;
    size_t bytes = problem->work.operand_count * sizeof(ks_operand);
    g_autofree ks_operand *ordinary = g_memdup2(problem->operands, bytes), *last = g_malloc0(bytes);
    ks_status status = KS_OK;
    gboolean is_hard = problem->op->harden != NULL;
    for (int call = 0; status == KS_OK && (call == 0 || is_hard) && call < MOST_HARD_CALLS;
         call++) {
        is_hard = is_hard && problem->op->harden(&problem->problem, &problem->work, call);
        if (!is_hard)
            memcpy(problem->operands, ordinary, bytes);
        if (!is_hard && call > 0)
            break;
        status = call == 0 ? make_first_call(sampler, first_s) : make_later_call(sampler, last);
        if (status == KS_OK)
            status = ks_agree(active, judge(active, is_hard ? KS_HARD_INPUTS : KS_NEW_INPUTS,
                                            old_digest, accuracy));
        memcpy(last, problem->operands, bytes);
        memcpy(problem->operands, ordinary, bytes);
    }
    return status;
}
