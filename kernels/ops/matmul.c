/* matmul, and matmul_bias_relu on top of it. */
#include "ops/matmul_bias_relu.h"
#include "ops/ops.h"

static const ks_param matmul_params[] = {
    {"m", "rows of the output", KS_INT, .required = true, .min = 1},
    {"n", "columns of the output", KS_INT, .required = true, .min = 1},
    {"k", "length of each dot product", KS_INT, .required = true, .min = 1},
    {"batch", "independent products in a call", KS_INT, .fallback = {1}, .min = 1},
    {"trans_a", "A is stored as k x m", KS_BOOL},
    {"trans_b", "B is stored as n x k", KS_BOOL},
    {"complex", "complex numbers, with dtype for each part", KS_BOOL, .opt_in = true},
    {0},
};

static const ks_param linear_params[] = {
    {"m", "rows of the output", KS_INT, .required = true, .min = 1},
    {"n", "columns of the output", KS_INT, .required = true, .min = 1},
    {"k", "length of each dot product", KS_INT, .required = true, .min = 1},
    {0},
};

static const ks_shorthand shorthands[] = {
    {"size", "sets m, n and k", KS_NAMES("m", "n", "k")},
    {0},
};

static const char *const axis_names[] = {"product", "row", "column", "part"};

/* A linear layer has no axis for the batch. */
static void add_matrices(ks_work *work, ks_role role, ks_dtype dtype, const int64_t dims[4],
                         bool transposed, bool linear)
{
    if (linear)
        ks_add_tensor(work, role, dtype, 2, dims + 1, NULL);
    else
        ks_add_tensor(work, role, dtype, dims[3] == 2 ? 4 : 3, dims,
                      transposed ? (int[]){0, 2, 1, 3} : NULL)
            ->is_complex = dims[3] == 2;
}

static void describe_product(const ks_matmul_shape *s, ks_dtype dtype, bool bias, ks_work *work)
{
    ks_dtype output = ks_product_dtype(dtype);
    int64_t parts = 1 + s->is_complex;
    add_matrices(work, KS_ACTIVATION, dtype, (int64_t[]){s->batch, s->m, s->k, parts}, s->trans_a,
                 bias);
    add_matrices(work, KS_WEIGHT, dtype, (int64_t[]){s->batch, s->k, s->n, parts}, s->trans_b,
                 bias);
    if (bias)
        ks_add_tensor(work, KS_WEIGHT, output, KS_DIMS(s->n), NULL);
    add_matrices(work, KS_OUTPUT, output, (int64_t[]){s->batch, s->m, s->n, parts}, false, bias);
    ks_name_axes(work->operands[work->operand_count - 1], axis_names + bias);
    work->flop_count = 2.0 * parts * parts * s->batch * s->m * s->n * ((double)s->k + bias);
    work->byte_count = ks_operands_bytes(work);
    work->reference_cost = 2.0 * parts * s->k; /* making the two inputs is the dear part */
}

static ks_status describe_matmul(const ks_problem *problem, ks_work *work, ks_message *why)
{
    KS_TRY(ks_require_dtype(problem, KS_PRODUCT_FLOATS | KS_STORED_TYPES, why));
    ks_matmul_shape s = ks_matmul_shape_of(problem);
    if (s.is_complex && ks_dtype_bytes(problem->dtype) < 4)
        return ks_fail(why, KS_UNSUPPORTED, "complex products have f64, f32 and tf32, not %s",
                       ks_dtype_name(problem->dtype));
    double terms = (s.is_complex ? 2.0 : 1.0) * s.k;
    describe_product(&s, problem->dtype, false, work);
    double input_rms = KS_INPUT_RMS * (problem->dtype == KS_INT8 ? 127 : 1);
    work->expected_rms = sqrt(terms) * input_rms * input_rms;
    work->tolerance = ks_dot_tolerance(problem->dtype, terms, 1);
    return KS_OK;
}

static ks_status describe_linear(const ks_problem *problem, ks_work *work, ks_message *why)
{
    KS_TRY(ks_require_dtype(problem, KS_PRODUCT_FLOATS | 1 << KS_FP8, why));
    ks_matmul_shape s = ks_matmul_bias_relu_shape_of(problem);
    describe_product(&s, problem->dtype, true, work);
    /* Errors arise before the ReLU, so the size before it is their measure. */
    work->expected_rms = sqrt(s.k / 9.0 + 1 / 3.0);
    work->tolerance = ks_dot_tolerance(problem->dtype, s.k, 2);
    return KS_OK;
}

const ks_op ks_matmul_op = {
    .name = "matmul",
    .help = "row-major matrix product C = A B",
    .tier = 1,
    .params = matmul_params,
    .shorthands = shorthands,
    .describe = describe_matmul,
    .reference = ks_matmul_reference,
    .check = ks_check_matmul,
    .harden = ks_harden_matmul,
};

const ks_op ks_matmul_bias_relu_op = {
    .name = "matmul_bias_relu",
    .help = "a linear layer, Y = max(X W + bias, 0)",
    .tier = 2,
    .params = linear_params,
    .shorthands = shorthands,
    .describe = describe_linear,
    .reference = ks_matmul_reference,
    .check = ks_check_matmul,
    .harden = ks_harden_matmul,
};
