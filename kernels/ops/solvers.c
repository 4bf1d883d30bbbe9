/* solve and eigh. Neither has a reference, since their checkers judge them by what they satisfy. */
#include "ops/eigh.h"
#include "ops/ops.h"

#define HPL_LIMIT 16

/* Limits are tightened to show an error of this size, as far as sound libraries allow. */
#define VISIBLE_ERROR 2e-4

static const ks_param params[] = {
    {"n", "rows and columns of the matrix", KS_INT, .required = true, .min = 1},
    {"complex", "complex numbers, with dtype for each part", KS_BOOL},
    {0},
};

static ks_operand *add_vector(ks_work *work, ks_role role, const ks_problem *problem)
{
    ks_solver_shape s = ks_solver_shape_of(problem);
    ks_operand *vector =
        ks_add_tensor(work, role, problem->dtype, 1 + s.is_complex, (int64_t[]){s.n, 2}, NULL);
    vector->is_complex = s.is_complex;
    return vector;
}

static ks_operand *add_matrix(ks_work *work, ks_role role, const ks_problem *problem)
{
    static const char *const axis_names[] = {"row", "column", "part"};
    ks_solver_shape s = ks_solver_shape_of(problem);
    ks_operand *matrix = ks_add_tensor(work, role, problem->dtype, 2 + s.is_complex,
                                       (int64_t[]){s.n, s.n, 2}, (int[]){1, 0, 2});
    matrix->is_complex = s.is_complex;
    matrix->consumed = role != KS_OUTPUT;
    return ks_name_axes(matrix, axis_names);
}

/* HPL's limit lets an element be off by 8 n^2 roundoffs, which in f32 is soon all of it. */
static ks_status describe_solve(const ks_problem *problem, ks_work *work, ks_message *why)
{
    KS_TRY(ks_require_dtype(problem, KS_WIDE_FLOATS, why));
    ks_solver_shape s = ks_solver_shape_of(problem);
    double n = (double)s.n, visible = VISIBLE_ERROR / (n * n / 2 * ks_roundoff(problem->dtype));
    add_matrix(work, KS_ACTIVATION, problem);
    add_vector(work, KS_ACTIVATION, problem);
    add_vector(work, KS_OUTPUT, problem);
    work->flop_count = (s.is_complex ? 4 : 1) * (2 * n / 3 + 1.5) * n * n;
    work->byte_count = ks_operands_bytes(work);
    work->tolerance = fmin(HPL_LIMIT, fmax(visible, HPL_LIMIT / sqrt(n)));
    return KS_OK;
}

/* The work is that of reducing A to a tridiagonal matrix and of carrying the vectors back. What
 * lies between depends on the method and the matrix. */
static ks_status describe_eigh(const ks_problem *problem, ks_work *work, ks_message *why)
{
    KS_TRY(ks_require_dtype(problem, KS_WIDE_FLOATS, why));
    ks_solver_shape s = ks_solver_shape_of(problem);
    double n = (double)s.n, roundoff = ks_roundoff(problem->dtype);
    ks_operand *a = add_matrix(work, KS_ACTIVATION, problem);
    if (s.is_complex) /* peaks of 0 on the imaginary diagonal */
        a->pattern = (ks_pattern){.period = 2 * ks_min(s.n, INT32_MAX) + 2, .phase = 1};
    ks_add_tensor(work, KS_OUTPUT, problem->dtype, KS_DIMS(s.n), NULL);
    ks_operand *v = add_matrix(work, KS_OUTPUT, problem);
    work->flop_count = (s.is_complex ? 4 : 1) * 10 * n * n * n / 3;
    work->byte_count = ks_operands_bytes(work);
    work->tolerance = fmin(1000 * n * roundoff, fmax(VISIBLE_ERROR, 200 * sqrt(n) * roundoff));
    /* Jacobi's method, which libraries take for small matrices, lets the vectors' lengths drift. */
    v->tolerance = fmax(work->tolerance, 64 * fmin(n, 512) * roundoff);
    return KS_OK;
}

const ks_op ks_solve_op = {
    .name = "solve",
    .help = "solves A x = b by LU with pivoting, counted and checked as HPL does",
    .tier = 1,
    .params = params,
    .describe = describe_solve,
    .check = ks_check_solve,
    .harden = ks_harden_solve,
};

const ks_op ks_eigh_op = {
    .name = "eigh",
    .help = "all eigenvalues and eigenvectors of a symmetric or Hermitian matrix",
    .tier = 1,
    .params = params,
    .describe = describe_eigh,
    .check = ks_check_eigh,
    .harden = ks_harden_eigh,
};
