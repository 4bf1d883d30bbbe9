#include "ops/layer_norm.h"

#include "ops/ops.h"

#define RUN 512
#define MAX_F16 65504

static const ks_param params[] = {
    {"rows", "rows, each normalised by itself", KS_INT, .required = true, .min = 1},
    {"hidden", "length of a row", KS_INT, .required = true, .min = 1},
    {"input_mean", "added to the input, whose spread stays 1", KS_INT, .max = 1e6},
    {0},
};

/* An error in the mean is divided by the row's deviation, and one short row in 10^8 is nearly
 * constant. The mean's own error grows with input_mean; its square, which is what a variance
 * from E[x^2] - E[x]^2 loses, is not allowed for. */
static double tolerance(ks_dtype dtype, double hidden, double input_mean)
{
    double least_deviation = KS_INPUT_RMS * pow(1e-8, 1 / fmax(hidden - 1, 1));
    double gain = 1 / fmax(least_deviation, sqrt(KS_LAYER_NORM_EPS));
    double sum_roundoff = ks_roundoff(dtype == KS_F64 ? KS_F64 : KS_F32);
    double of_mean = sum_roundoff * (1 + input_mean) * (8 + sqrt(hidden) / 2) * gain;
    double of_variance = sum_roundoff * 8 * sqrt(hidden);
    return fmin(KS_MAX_TOLERANCE, 10 * ks_roundoff(dtype) + of_mean + of_variance);
}

static ks_status describe(const ks_problem *problem, ks_work *work, ks_message *why)
{
    KS_TRY(ks_require_dtype(problem, KS_FLOATS, why));
    ks_layer_norm_shape s = ks_layer_norm_shape_of(problem);
    ks_dtype dtype = problem->dtype;
    int64_t input_mean = ks_int(&problem->params, "input_mean");
    if (dtype == KS_F16 && input_mean > MAX_F16)
        return ks_fail(why, KS_UNSUPPORTED, "f16 holds no input_mean above %d", MAX_F16);
    ks_add_tensor(work, KS_ACTIVATION, dtype, KS_DIMS(s.rows, s.hidden), NULL)->offset = input_mean;
    ks_add_tensor(work, KS_WEIGHT, dtype, KS_DIMS(s.hidden), NULL);
    ks_add_tensor(work, KS_WEIGHT, dtype, KS_DIMS(s.hidden), NULL);
    ks_add_tensor(work, KS_OUTPUT, dtype, KS_DIMS(s.rows, s.hidden), NULL);
    work->byte_count = ks_operands_bytes(work);
    work->dims[0] = s.rows;
    work->dims[1] = s.hidden;
    work->expected_rms = sqrt(2) * KS_INPUT_RMS;
    work->tolerance = tolerance(dtype, s.hidden, input_mean);
    work->reference_cost = s.hidden;
    return KS_OK;
}

typedef struct moments {
    double mean, variance;
} moments;

/* About `centre`. The variance is exact enough where that is near the mean. */
KS_VECTORISED static moments moments_about(const ks_operand *x, int64_t first, int64_t hidden,
                                           double centre)
{
    double values[RUN], total = 0, total_squares = 0;
    for (int64_t done = 0; done < hidden; done += RUN) {
        int64_t count = ks_min(RUN, hidden - done);
        ks_inputs(x, first + done, count, values);
        double sum = 0, squares = 0;
#pragma omp simd reduction(+ : sum, squares)
        for (int64_t i = 0; i < count; i++) {
            sum += values[i] - centre;
            squares += (values[i] - centre) * (values[i] - centre);
        }
        total += sum;
        total_squares += squares;
    }
    double mean = total / hidden;
    return (moments){mean, total_squares / hidden - mean * mean};
}

static ks_status reference(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                           int64_t count, double *expected, ks_message *why)
{
    int64_t hidden = ks_layer_norm_shape_of(problem).hidden;
    const ks_operand *x = work->operands[KS_LAYER_NORM_X];
    for (int64_t i = 0; i < count;) {
        int64_t first = indices[i] - indices[i] % hidden;
        double centre = ks_input(x, first);
        moments row = moments_about(x, first, hidden, centre);
        double gain = 1 / sqrt(row.variance + KS_LAYER_NORM_EPS);
        for (; i < count && indices[i] < first + hidden; i++) {
            double scale = ks_input(work->operands[KS_LAYER_NORM_SCALE], indices[i] - first);
            double shift = ks_input(work->operands[KS_LAYER_NORM_SHIFT], indices[i] - first);
            expected[i] = (ks_input(x, indices[i]) - centre - row.mean) * gain * scale + shift;
        }
    }
    return KS_OK;
}

const ks_op ks_layer_norm_op = {
    .size = sizeof(ks_op),
    .name = "layer_norm",
    .help = "normalises each row, then scales and shifts it",
    .tier = 1,
    .params = params,
    .describe = describe,
    .reference = reference,
};
