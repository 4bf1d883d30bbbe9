#include "ops/fft_reference.h"
#include "ops/ops.h"

static const ks_param params[] = {
    {"n", "length of the first axis", KS_INT, .required = true, .min = 1},
    {"n2", "length of a second axis", KS_INT, .fallback = {1}, .min = 1},
    {"n3", "length of a third axis", KS_INT, .fallback = {1}, .min = 1},
    {"batch", "independent transforms in a call", KS_INT, .fallback = {1}, .min = 1},
    {"inverse", "the direction of c2c; r2c is forward and c2r inverse", KS_BOOL},
    {"kind", "complex to complex, real to complex, or complex to real", KS_CHOICE,
     .choices = KS_NAMES("c2c", "r2c", "c2r")},
    {0},
};

static int64_t batch_for_elements(int64_t elements, const ks_values *given)
{
    int64_t points =
        ks_times(ks_int(given, "n"), ks_times(ks_int(given, "n2"), ks_int(given, "n3")));
    return points > 0 && elements > points ? elements / points : 1;
}

static const ks_shorthand shorthands[] = {
    {"elements", "sets batch to this over the points of a transform, and at least 1",
     KS_NAMES("batch"), batch_for_elements},
    {0},
};

static void normalise(const ks_values *given, ks_value *values)
{
    int64_t kind = ks_int(given, "kind");
    if (kind != KS_FFT_C2C)
        values[ks_index(given, "inverse")].integer = kind == KS_FFT_C2R;
}

/* The error of an FFT grows no faster than its number of stages. Bluestein's algorithm and
 * twiddles made on the fly cost several times more, which the 16-bit types have no room for. */
static double tolerance(ks_dtype dtype, double stages)
{
    double roundoffs = ks_dtype_bytes(dtype) == 2 ? 8 + 2 * stages : 32 + 16 * stages;
    return fmin(KS_MAX_TOLERANCE, roundoffs * ks_roundoff(dtype));
}

static void describe_dims(const ks_fft_shape *s, ks_work *work)
{
    work->dims[0] = s->batch;
    for (int axis = 0; axis < s->rank; axis++)
        work->dims[1 + axis] = s->extents[axis];
    if (s->kind == KS_FFT_R2C)
        work->dims[s->rank] = s->extents[s->rank - 1] / 2 + 1;
    if (s->kind != KS_FFT_C2R)
        work->dims[1 + s->rank] = 2;
}

static ks_status describe(const ks_problem *problem, ks_work *work, ks_message *why)
{
    static const double inputs_per_point[] = {
        [KS_FFT_C2C] = 1, [KS_FFT_R2C] = 0.5, [KS_FFT_C2R] = 2};
    KS_TRY(ks_require_dtype(problem, KS_FLOATS, why));
    ks_fft_shape s = ks_fft_shape_of(problem);
    int64_t reals = ks_times(s.batch, s.points);
    int64_t complexes = ks_times(s.batch, ks_times(s.spectrum_points, 2));
    ks_operand *input = ks_add_operand(work, KS_ACTIVATION, problem->dtype,
                                       s.kind == KS_FFT_R2C ? reals : complexes);
    ks_add_operand(work, KS_OUTPUT, problem->dtype, s.kind == KS_FFT_C2R ? reals : complexes);
    if (s.kind == KS_FFT_C2R) {
        input->consumed = true;
        ks_fft_three_axes(&s, input->hermitian);
    }
    double stages = log2(s.points);
    work->flop_count = (s.kind == KS_FFT_C2C ? 5 : 2.5) * s.points * stages * s.batch;
    work->byte_count = ks_operands_bytes(work);
    describe_dims(&s, work);
    work->expected_rms = sqrt(s.points * inputs_per_point[s.kind]) * KS_INPUT_RMS;
    work->tolerance = tolerance(problem->dtype, stages);
    work->reference_cost = 4.0 * s.points;
    return KS_OK;
}

const ks_op ks_fft_op = {
    .size = sizeof(ks_op),
    .name = "fft",
    .help = "Fourier transform in 1 to 3 dimensions, out of place and unnormalised",
    .tier = 1,
    .params = params,
    .shorthands = shorthands,
    .normalise = normalise,
    .describe = describe,
    .reference = ks_fft_reference,
};
