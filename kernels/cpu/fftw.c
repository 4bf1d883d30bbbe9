#include <fftw3.h>

#include "cpu/fft_layout.h"
#include "cpu/state.h"
#include "cpu/symbol_origin.h"
#include "thread_pool.h"

#define GRAIN_FLOPS 2e6 /* that pay for waking one of FFTW's threads */

/* MKL exports all of FFTW's public names, but not these. */
__attribute__((weak)) void *fftwf_mkplanner(void);
__attribute__((weak)) void *fftw_mkplanner(void);

static const char *const efforts[] = {"estimate", "measure", "patient", "exhaustive", NULL};
static const unsigned effort_flags[] = {FFTW_ESTIMATE, FFTW_MEASURE, FFTW_PATIENT, FFTW_EXHAUSTIVE};

static const ks_param options[] = {
    {"plan", "how hard the planner searches", KS_CHOICE, .fallback = {1}, .choices = efforts},
    {"plan_time", "after this the planner falls back on a lower effort", KS_SECONDS,
     .fallback = {.real = 5}},
    {0},
};

/* One of the two plans is set. */
typedef struct transform {
    ks_fft_kind kind;
    fftwf_plan narrow;
    fftw_plan wide;
} transform;

typedef struct request {
    ks_fft_shape shape;
    fftw_iodim64 axes[3], batch;
    int sign, threads;
    unsigned flags;
    double limit_s;
    void *in, *out;
} request;

static request request_for(const ks_task *task, void *const *operands)
{
    request r = {.shape = ks_fft_shape_of(task->problem)};
    ks_fft_side in = ks_fft_side_of(&r.shape, KS_FFT_INPUT);
    ks_fft_side out = ks_fft_side_of(&r.shape, KS_FFT_OUTPUT);
    for (int axis = 0; axis < r.shape.rank; axis++)
        r.axes[axis] = (fftw_iodim64){r.shape.extents[axis], in.strides[axis], out.strides[axis]};
    r.batch = (fftw_iodim64){r.shape.batch, in.distance, out.distance};
    r.sign = r.shape.inverse ? FFTW_BACKWARD : FFTW_FORWARD;
    r.threads = (int)fmax(1, fmin(task->threads, task->work->flop_count / GRAIN_FLOPS));
    r.flags = effort_flags[ks_int(&task->options, "plan")];
    r.limit_s = ks_real(&task->options, "plan_time");
    r.in = operands[KS_FFT_INPUT];
    r.out = operands[KS_FFT_OUTPUT];
    return r;
}

/* Wisdom is dropped, or a plan would depend on the cases before it. */
static fftwf_plan plan_narrow(const request *r)
{
    fftwf_init_threads();
    fftwf_forget_wisdom();
    fftwf_plan_with_nthreads(r->threads);
    fftwf_set_timelimit(r->limit_s);
    int rank = r->shape.rank;
    if (r->shape.kind == KS_FFT_R2C)
        return fftwf_plan_guru64_dft_r2c(rank, r->axes, 1, &r->batch, r->in, r->out, r->flags);
    if (r->shape.kind == KS_FFT_C2R)
        return fftwf_plan_guru64_dft_c2r(rank, r->axes, 1, &r->batch, r->in, r->out, r->flags);
    return fftwf_plan_guru64_dft(rank, r->axes, 1, &r->batch, r->in, r->out, r->sign, r->flags);
}

static fftw_plan plan_wide(const request *r)
{
    fftw_init_threads();
    fftw_forget_wisdom();
    fftw_plan_with_nthreads(r->threads);
    fftw_set_timelimit(r->limit_s);
    int rank = r->shape.rank;
    if (r->shape.kind == KS_FFT_R2C)
        return fftw_plan_guru64_dft_r2c(rank, r->axes, 1, &r->batch, r->in, r->out, r->flags);
    if (r->shape.kind == KS_FFT_C2R)
        return fftw_plan_guru64_dft_c2r(rank, r->axes, 1, &r->batch, r->in, r->out, r->flags);
    return fftw_plan_guru64_dft(rank, r->axes, 1, &r->batch, r->in, r->out, r->sign, r->flags);
}

/* Timing picks the plan, and two plans round differently, so `algorithm` must tell them apart. */
static void report_plan(ks_task *task, const transform *self)
{
    char *text = self->narrow ? fftwf_sprint_plan(self->narrow) : fftw_sprint_plan(self->wide);
    uint64_t hash = 0;
    for (int i = 0; text && text[i]; i++)
        hash += ks_digest_term((unsigned char)text[i], i);
    free(text);
    ks_report_algorithm(task, ", plan %08x", (uint32_t)hash);
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    KS_TRY(ks_require_origin(task, "FFTW", fftwf_execute_dft, fftwf_mkplanner));
    KS_TRY(ks_require_origin(task, "FFTW", fftw_execute_dft, fftw_mkplanner));
    request r = request_for(task, operands);
    KS_TRY(ks_fft_require_memory(task, &r.shape, r.threads));
    KS_TRY(ks_keep_state(task, &(transform){r.shape.kind}, sizeof(transform)));
    transform *self = task->state;
    double start_s = ks_now_s();
    if (task->problem->dtype == KS_F32)
        self->narrow = plan_narrow(&r);
    else
        self->wide = plan_wide(&r);
    if (!self->narrow && !self->wide)
        return ks_fail(&task->why, KS_UNSUPPORTED, "FFTW has no plan for this transform");
    ks_report_algorithm(task, "%s", efforts[ks_int(&task->options, "plan")]);
    if (r.flags != FFTW_ESTIMATE && ks_now_s() - start_s >= r.limit_s)
        ks_report_algorithm(task, " cut short by plan_time");
    report_plan(task, self);
    ks_report_threads(task, r.threads);
    return KS_OK;
}

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    const transform *self = task->state;
    void *in = operands[KS_FFT_INPUT], *out = operands[KS_FFT_OUTPUT];
    if (self->kind == KS_FFT_C2C)
        self->narrow ? fftwf_execute_dft(self->narrow, in, out)
                     : fftw_execute_dft(self->wide, in, out);
    else if (self->kind == KS_FFT_R2C)
        self->narrow ? fftwf_execute_dft_r2c(self->narrow, in, out)
                     : fftw_execute_dft_r2c(self->wide, in, out);
    else
        self->narrow ? fftwf_execute_dft_c2r(self->narrow, in, out)
                     : fftw_execute_dft_c2r(self->wide, in, out);
    return KS_OK;
}

static void release(ks_task *task)
{
    const transform *self = task->state;
    if (self && self->narrow)
        fftwf_destroy_plan(self->narrow);
    if (self && self->wide)
        fftw_destroy_plan(self->wide);
}

/* fftw-3.3.10-sse2-avx becomes FFTW 3.3.10-sse2-avx. */
static const char *library(void)
{
    static char text[96];
    snprintf(text, sizeof text, "FFTW %s", fftw_version + strlen("fftw-"));
    return text;
}

static const ks_impl fft = {
    .name = "fftw",
    .op = "fft",
    .backend = "cpu",
    .help = "FFTW, on as many threads as the size pays for",
    .options = options,
    .supports = ks_require_f32_or_f64,
    .prepare = prepare,
    .run = run,
    .release = release,
};

static const ks_impl *const impls[] = {&fft, NULL};

KS_MODULE(.impls = impls, .library = library);
