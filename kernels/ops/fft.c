#include "ops/fft.h"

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

void ks_fft_three_axes(const ks_problem *problem, int64_t extents[3])
{
    ks_fft_shape s = ks_fft_shape_of(problem);
    for (int axis = 0; axis < 3; axis++)
        extents[axis] = s.extents[(axis + s.rank) % 3];
}

static const char *const axis_names[][KS_MAX_DIMS] = {
    {"transform", "point", "part"},
    {"transform", "row", "column", "part"},
    {"transform", "plane", "row", "column", "part"},
};

static ks_operand *add_side(ks_work *work, ks_role role, ks_dtype dtype, const ks_fft_shape *s,
                            bool is_complex)
{
    int64_t dims[KS_MAX_DIMS] = {s->batch, s->extents[0], s->extents[1], s->extents[2]};
    if (is_complex && s->kind != KS_FFT_C2C)
        dims[s->rank] = dims[s->rank] / 2 + 1;
    dims[1 + s->rank] = 2;
    ks_operand *side = ks_add_tensor(work, role, dtype, 1 + s->rank + is_complex, dims, NULL);
    side->is_complex = is_complex;
    return ks_name_axes(side, axis_names[s->rank - 1]);
}

static ks_status describe(const ks_problem *problem, ks_work *work, ks_message *why)
{
    static const double inputs_per_point[] = {
        [KS_FFT_C2C] = 1, [KS_FFT_R2C] = 0.5, [KS_FFT_C2R] = 2};
    KS_TRY(ks_require_dtype(problem, KS_FLOATS, why));
    ks_fft_shape s = ks_fft_shape_of(problem);
    ks_operand *input = add_side(work, KS_ACTIVATION, problem->dtype, &s, s.kind != KS_FFT_R2C);
    add_side(work, KS_OUTPUT, problem->dtype, &s, s.kind != KS_FFT_C2R);
    if (s.kind == KS_FFT_C2R) {
        input->consumed = true;
        ks_fft_three_axes(problem, input->hermitian);
    }
    double stages = log2(s.points);
    work->flop_count = (s.kind == KS_FFT_C2C ? 5 : 2.5) * s.points * stages * s.batch;
    work->byte_count = ks_operands_bytes(work);
    work->expected_rms = sqrt(s.points * inputs_per_point[s.kind]) * KS_INPUT_RMS;
    work->tolerance = tolerance(problem->dtype, stages);
    work->reference_cost = 4.0 * s.points;
    return KS_OK;
}

const ks_op ks_fft_op = {
    .name = "fft",
    .help = "Fourier transform in 1 to 3 dimensions, out of place and unnormalised",
    .tier = 1,
    .params = params,
    .shorthands = shorthands,
    .normalise = normalise,
    .describe = describe,
    .reference = ks_fft_reference,
    .check = ks_check_fft,
    .harden = ks_harden_fft,
};
