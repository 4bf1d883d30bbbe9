/* matmul, fft, solve and eigh on Intel's oneMKL, through its 64-bit interface. */
#include <mkl_dfti.h>

#include "cpu/blas/gemm.h"
#include "cpu/blas/lapack.h"
#include "cpu/blas/mkl_setup.h"
#include "cpu/fft_layout.h"
#include "thread_pool.h"

typedef struct product {
    ks_gemm gemm;
    int64_t batch;
} product;

typedef struct transform {
    DFTI_DESCRIPTOR_HANDLE descriptor;
    bool inverse;
} transform;

static ks_status start_mkl(ks_task *task, const char *routine)
{
    ks_report_algorithm(task, "%s", routine);
    KS_TRY(ks_mkl_start(task));
    return ks_gemm_require_origin(task, "MKL", MKL_Get_Version);
}

static ks_status prepare_solver(ks_task *task, void *const *operands, void *stream)
{
    KS_TRY(start_mkl(task, ks_lapack_routines(task)));
    return ks_lapack_prepare(task, "MKL", MKL_Get_Version);
}

static ks_status prepare_matmul(ks_task *task, void *const *operands, void *stream)
{
    ks_matmul_shape shape = ks_matmul_shape_of(task->problem);
    product self = {ks_gemm_of(task->problem->dtype, &shape), shape.batch};
    KS_TRY(start_mkl(task, self.batch > 1 ? "gemm_batch_strided" : ks_gemm_routine(&self.gemm)));
    return ks_keep_state(task, &self, sizeof self);
}

static ks_status run_matmul(ks_task *task, void *const *operands, void *stream)
{
    const product *self = task->state;
    const ks_gemm *g = &self->gemm;
    void *a = operands[KS_MATMUL_A], *b = operands[KS_MATMUL_B], *c = operands[KS_MATMUL_C];
    CBLAS_TRANSPOSE trans_a = g->trans_a ? CblasTrans : CblasNoTrans;
    CBLAS_TRANSPOSE trans_b = g->trans_b ? CblasTrans : CblasNoTrans;
    bool wide = g->dtype == KS_F64;
    ks_pool_take_first_core();
    if (self->batch == 1)
        ks_gemm_run(g, a, b, c);
    else if (g->is_complex)
        (wide ? cblas_zgemm_batch_strided : cblas_cgemm_batch_strided)(
            CblasRowMajor, trans_a, trans_b, g->m, g->n, g->k, ks_complex_one[wide], a, g->lda,
            g->m * g->k, b, g->ldb, g->k * g->n, ks_complex_zero[wide], c, g->ldc, g->m * g->n,
            self->batch);
    else if (!wide)
        cblas_sgemm_batch_strided(CblasRowMajor, trans_a, trans_b, g->m, g->n, g->k, 1, a, g->lda,
                                  g->m * g->k, b, g->ldb, g->k * g->n, 0, c, g->ldc, g->m * g->n,
                                  self->batch);
    else
        cblas_dgemm_batch_strided(CblasRowMajor, trans_a, trans_b, g->m, g->n, g->k, 1, a, g->lda,
                                  g->m * g->k, b, g->ldb, g->k * g->n, 0, c, g->ldc, g->m * g->n,
                                  self->batch);
    return KS_OK;
}

static ks_status check(ks_task *task, MKL_LONG error)
{
    if (error == 0 || DftiErrorClass(error, DFTI_NO_ERROR))
        return KS_OK;
    bool beyond = DftiErrorClass(error, DFTI_UNIMPLEMENTED) ||
                  DftiErrorClass(error, DFTI_1D_LENGTH_EXCEEDS_INT32);
    ks_status status = DftiErrorClass(error, DFTI_MEMORY_ERROR) ? KS_OOM
                       : beyond                                 ? KS_UNSUPPORTED
                                                                : KS_ERROR;
    return ks_fail(&task->why, status, "%s", DftiErrorMessage(error));
}

static ks_status create_descriptor(ks_task *task, const ks_fft_shape *s, transform *self)
{
    enum DFTI_CONFIG_VALUE precision = task->problem->dtype == KS_F32 ? DFTI_SINGLE : DFTI_DOUBLE;
    enum DFTI_CONFIG_VALUE domain = s->kind == KS_FFT_C2C ? DFTI_COMPLEX : DFTI_REAL;
    MKL_LONG extents[] = {s->extents[0], s->extents[1], s->extents[2]};
    if (s->rank == 1)
        return check(task,
                     DftiCreateDescriptor(&self->descriptor, precision, domain, 1, extents[0]));
    return check(task,
                 DftiCreateDescriptor(&self->descriptor, precision, domain, s->rank, extents));
}

static ks_status describe_side(ks_task *task, const ks_fft_shape *s, int operand,
                               DFTI_DESCRIPTOR_HANDLE descriptor)
{
    bool input = operand == KS_FFT_INPUT;
    ks_fft_side side = ks_fft_side_of(s, operand);
    MKL_LONG strides[] = {0, side.strides[0], side.strides[1], side.strides[2]};
    KS_TRY(check(
        task, DftiSetValue(descriptor, input ? DFTI_INPUT_STRIDES : DFTI_OUTPUT_STRIDES, strides)));
    return check(task, DftiSetValue(descriptor, input ? DFTI_INPUT_DISTANCE : DFTI_OUTPUT_DISTANCE,
                                    (MKL_LONG)side.distance));
}

static ks_status prepare_fft(ks_task *task, void *const *operands, void *stream)
{
    ks_fft_shape s = ks_fft_shape_of(task->problem);
    KS_TRY(ks_fft_require_memory(task, &s, task->threads));
    KS_TRY(start_mkl(task, "DFTI"));
    KS_TRY(ks_keep_state(task, &(transform){.inverse = s.inverse}, sizeof(transform)));
    transform *self = task->state;
    KS_TRY(create_descriptor(task, &s, self));
    DFTI_DESCRIPTOR_HANDLE descriptor = self->descriptor;
    KS_TRY(check(task, DftiSetValue(descriptor, DFTI_PLACEMENT, DFTI_NOT_INPLACE)));
    KS_TRY(check(task, DftiSetValue(descriptor, DFTI_NUMBER_OF_TRANSFORMS, (MKL_LONG)s.batch)));
    if (s.kind != KS_FFT_C2C)
        KS_TRY(check(task,
                     DftiSetValue(descriptor, DFTI_CONJUGATE_EVEN_STORAGE, DFTI_COMPLEX_COMPLEX)));
    KS_TRY(describe_side(task, &s, KS_FFT_INPUT, descriptor));
    KS_TRY(describe_side(task, &s, KS_FFT_OUTPUT, descriptor));
    return check(task, DftiCommitDescriptor(descriptor));
}

static ks_status run_fft(ks_task *task, void *const *operands, void *stream)
{
    const transform *self = task->state;
    void *in = operands[KS_FFT_INPUT], *out = operands[KS_FFT_OUTPUT];
    ks_pool_take_first_core();
    return check(task, self->inverse ? DftiComputeBackward(self->descriptor, in, out)
                                     : DftiComputeForward(self->descriptor, in, out));
}

static void release_fft(ks_task *task)
{
    transform *self = task->state;
    if (self && self->descriptor)
        DftiFreeDescriptor(&self->descriptor);
}

static const ks_impl matmul = {
    .name = "mkl",
    .op = "matmul",
    .backend = "cpu",
    .help = "MKL's GEMM, batched GEMM or GEMV",
    .supports = ks_require_f32_or_f64,
    .prepare = prepare_matmul,
    .run = run_matmul,
    .handles = (const char *const[]){"complex", NULL},
};

static const ks_impl fft = {
    .name = "mkl",
    .op = "fft",
    .backend = "cpu",
    .help = "MKL's own FFT interface",
    .supports = ks_require_f32_or_f64,
    .prepare = prepare_fft,
    .run = run_fft,
    .release = release_fft,
};

static const ks_impl solve = {
    .name = "mkl",
    .op = "solve",
    .backend = "cpu",
    .help = "MKL's GETRF and GETRS",
    .supports = ks_lapack_supports,
    .prepare = prepare_solver,
    .run = ks_lapack_solve,
};

static const ks_impl eigh = {
    .name = "mkl",
    .op = "eigh",
    .backend = "cpu",
    .help = "MKL's SYEVD or HEEVD, by divide and conquer",
    .supports = ks_lapack_supports,
    .prepare = prepare_solver,
    .run = ks_lapack_eigh,
};

static const ks_impl *const impls[] = {&matmul, &fft, &solve, &eigh, NULL};

KS_MODULE(.impls = impls, .library = ks_mkl_library);
