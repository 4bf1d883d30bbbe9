#include "cpu/blas/lapack.h"

#include "cpu/blas/gemm.h"
#include "cpu/state.h"
#include "cpu/symbol_origin.h"
#include "ops/eigh.h"
#include "thread_pool.h"

#ifdef MKL_ILP64
typedef MKL_INT integer;
#else
typedef blasint integer;
#endif

/* ?heevd asks for so little that it applies its reflectors one at a time. */
#define BLOCK 128

/* Fortran's interface, which every LAPACK has. The lengths of the letters come last. */
typedef void getrf(const integer *m, const integer *n, void *a, const integer *lda, integer *pivots,
                   integer *info);
typedef void getrs(const char *trans, const integer *n, const integer *columns, const void *a,
                   const integer *lda, const integer *pivots, void *b, const integer *ldb,
                   integer *info, size_t trans_length);
typedef void syevd(const char *job, const char *triangle, const integer *n, void *a,
                   const integer *lda, void *w, void *work, const integer *work_count,
                   integer *integers, const integer *integer_count, integer *info,
                   size_t job_length, size_t triangle_length);
typedef void heevd(const char *job, const char *triangle, const integer *n, void *a,
                   const integer *lda, void *w, void *work, const integer *work_count, void *reals,
                   const integer *real_count, integer *integers, const integer *integer_count,
                   integer *info, size_t job_length, size_t triangle_length);
getrf sgetrf_, dgetrf_, cgetrf_, zgetrf_;
getrs sgetrs_, dgetrs_, cgetrs_, zgetrs_;
syevd ssyevd_, dsyevd_;
heevd cheevd_, zheevd_;

typedef struct routines {
    const char *names[2]; /* for solve and for eigh */
    getrf *factor;
    getrs *substitute;
    syevd *symmetric;
    heevd *hermitian;
} routines;

static const routines by_type[2][2] = {
    {{{"sgetrf and sgetrs", "ssyevd"}, sgetrf_, sgetrs_, ssyevd_},
     {{"dgetrf and dgetrs", "dsyevd"}, dgetrf_, dgetrs_, dsyevd_}},
    {{{"cgetrf and cgetrs", "cheevd"}, cgetrf_, cgetrs_, NULL, cheevd_},
     {{"zgetrf and zgetrs", "zheevd"}, zgetrf_, zgetrs_, NULL, zheevd_}},
};

typedef struct solver {
    routines of;
    integer n;
    int64_t element_bytes;
    void *work, *reals, *integers;
    integer work_count, real_count, integer_count;
} solver;

static bool is_eigh(const ks_task *task)
{
    return task->work->operands[KS_EIGH_W]->role == KS_OUTPUT;
}

static const routines *routines_for(const ks_problem *problem)
{
    return &by_type[ks_solver_shape_of(problem).is_complex][problem->dtype == KS_F64];
}

const char *ks_lapack_routines(const ks_task *task)
{
    return routines_for(task->problem)->names[is_eigh(task)];
}

ks_status ks_lapack_supports(ks_task *task)
{
    int64_t n = ks_solver_shape_of(task->problem).n;
    int64_t largest = is_eigh(task) ? ks_times(n + BLOCK, 2 * n + BLOCK) : n;
    if ((integer)largest == largest)
        return KS_OK;
    return ks_fail(&task->why, KS_UNSUPPORTED, "n is too large for this LAPACK's 32-bit integers");
}

static integer diagonalise(const solver *s, void *a, void *w)
{
    integer info = 0;
    if (s->of.symmetric)
        s->of.symmetric("V", "L", &s->n, a, &s->n, w, s->work, &s->work_count, s->integers,
                        &s->integer_count, &info, 1, 1);
    else
        s->of.hermitian("V", "L", &s->n, a, &s->n, w, s->work, &s->work_count, s->reals,
                        &s->real_count, s->integers, &s->integer_count, &info, 1, 1);
    return info;
}

/* The library answers in the case's type, which may round the count down. */
static integer count_in(ks_dtype dtype, const void *answer)
{
    return (integer)ceil(ks_load(dtype, answer, 0) * (1 + 0x1p-22));
}

static ks_status take_workspace(ks_task *task, solver *s)
{
    ks_dtype dtype = task->problem->dtype;
    double work[2] = {0}, reals = 0, unread[2] = {0};
    diagonalise(&(solver){s->of, s->n, 0, work, &reals, &s->integer_count, -1, -1, -1}, unread,
                unread);
    s->work_count = count_in(dtype, work) + (s->of.hermitian ? BLOCK * (s->n + BLOCK) : 0);
    s->real_count = count_in(dtype, &reals);
    KS_TRY(ks_take_scratch(task, s->work_count * s->element_bytes, &s->work));
    return ks_take_scratch(task, (s->real_count + 1) * ks_dtype_bytes(dtype), &s->reals);
}

ks_status ks_lapack_prepare(ks_task *task, const char *library, const void *own_symbol)
{
    ks_solver_shape shape = ks_solver_shape_of(task->problem);
    ks_dtype dtype = task->problem->dtype;
    solver s = {*routines_for(task->problem), (integer)shape.n,
                (1 + shape.is_complex) * ks_dtype_bytes(dtype), .integer_count = (integer)shape.n};
    const void *const used[] = {s.of.factor, s.of.substitute, s.of.symmetric, s.of.hermitian};
    for (size_t i = 0; i < sizeof used / sizeof *used; i++)
        KS_TRY(ks_require_origin(task, library, used[i], own_symbol));
    KS_TRY(is_eigh(task) ? take_workspace(task, &s) : KS_OK);
    KS_TRY(ks_take_scratch(task, s.integer_count * (int64_t)sizeof(integer), &s.integers));
    return ks_keep_state(task, &s, sizeof s);
}

static ks_status status_of(ks_task *task, integer info)
{
    return info ? ks_fail(&task->why, KS_ERROR, "LAPACK gave info=%lld", (long long)info) : KS_OK;
}

ks_status ks_lapack_solve(ks_task *task, void *const *operands, void *stream)
{
    const solver *s = task->state;
    void *a = operands[KS_SOLVE_A], *x = operands[KS_SOLVE_X];
    integer info = 0;
    ks_pool_take_first_core();
    s->of.factor(&s->n, &s->n, a, &s->n, s->integers, &info);
    KS_TRY(status_of(task, info));
    memcpy(x, operands[KS_SOLVE_B], s->n * s->element_bytes);
    s->of.substitute("N", &s->n, &(integer){1}, a, &s->n, s->integers, x, &s->n, &info, 1);
    return status_of(task, info);
}

/* LAPACK leaves the vectors where the matrix was. */
ks_status ks_lapack_eigh(ks_task *task, void *const *operands, void *stream)
{
    const solver *s = task->state;
    ks_pool_take_first_core();
    memcpy(operands[KS_EIGH_V], operands[KS_EIGH_A], s->element_bytes * s->n * s->n);
    return status_of(task, diagonalise(s, operands[KS_EIGH_V], operands[KS_EIGH_W]));
}
