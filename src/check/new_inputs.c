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
 * their digests across each single call, in case two calls undo each other's change. */
static ks_status check_call(KsSampler *sampler, KsInputs inputs, uint64_t old_digest,
                            double *call_s, KsAccuracy *accuracy)
{
    KsActiveCase *active = sampler->active;
    KsInputDigests digests;
    KS_TRY(ks_write_activations(active));
    KS_TRY(ks_agree(active, ks_digest_inputs(active, &digests)));
    KS_TRY(ks_sampler_take(sampler, call_s));
    KS_TRY(ks_agree(active, ks_check_inputs_unchanged(active, &digests)));
    return ks_agree(active, judge(active, inputs, old_digest, accuracy));
}

ks_status ks_check_new_inputs(KsSampler *sampler, uint64_t old_digest, double *first_s,
                              KsAccuracy *accuracy)
{
    KsActiveCase *active = sampler->active;
    KsProblem *problem = &active->problem;
    size_t bytes = problem->work.operand_count * sizeof(ks_operand);
    g_autofree ks_operand *ordinary = g_memdup2(problem->operands, bytes);
    ks_status status = KS_OK;
    for (int call = 0; status == KS_OK && call < MOST_HARD_CALLS; call++) {
        gboolean is_hard =
            problem->op->harden && problem->op->harden(&problem->problem, &problem->work, call);
        double later_s = 0;
        if (is_hard || call == 0)
            status = check_call(sampler, is_hard ? KS_HARD_INPUTS : KS_NEW_INPUTS, old_digest,
                                call == 0 ? first_s : &later_s, accuracy);
        memcpy(problem->operands, ordinary, bytes);
        if (!is_hard)
            break;
        if (call > 0)
            ks_report_progress(active);
    }
    return status;
}
