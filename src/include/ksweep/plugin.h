/* The whole interface between ksweep and a kernel module, for C11, C++ and CUDA.
 *
 * A module is a shared object with one KS_MODULE() line. It gives ops (what a problem is),
 * backends (where it runs) and implementations (how it runs). The harness owns buffers, clocks
 * and checks. A module links nothing of ksweep: every helper here is inline.
 *
 * Name the members of a struct as you set them, and leave the rest zero: later releases add
 * members, and a module is rebuilt for each KS_ABI_VERSION. Nothing reads a `size`. Whatever a
 * module points to must live as long as the process. */
#ifndef KSWEEP_PLUGIN_H
#define KSWEEP_PLUGIN_H

#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KS_ABI_VERSION 3
#define KS_MAX_OPERANDS 32
#define KS_MAX_DIMS 5    /* of ks_work */
#define KS_MAX_AXES 8    /* of an operand */
#define KS_ALIGNMENT 256 /* bytes; of every buffer that the harness hands out */

#define KS_GUARD_BYTES 4096 /* see ks_backend.digest */

#ifdef __CUDACC__
#define KS_INLINE static inline __host__ __device__
#else
#define KS_INLINE static inline
#endif

/* ---- Outcomes ------------------------------------------------------------------------------ */

typedef enum ks_status {
    KS_OK,
    KS_UNSUPPORTED, /* cannot be done as asked; never compute something else instead */
    KS_UNAVAILABLE, /* the library, driver or device is not on this machine */
    KS_OOM,
    KS_WRONG, /* this and the next two are the harness's verdicts */
    KS_TIMEOUT,
    KS_CRASHED,
    KS_ERROR,
} ks_status;

/* One short line. Whoever returns a status other than KS_OK says why in one of these. */
typedef struct ks_message {
    char text[200];
} ks_message;

/* return ks_fail(&task->why, KS_UNSUPPORTED, "n must be even"); */
__attribute__((format(printf, 3, 4))) static inline ks_status
ks_fail(ks_message *why, ks_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why->text, sizeof why->text, format, arguments);
    va_end(arguments);
    return status;
}

/* Returns from the calling function unless `call` gives KS_OK. */
#define KS_TRY(call)                                                                               \
    do {                                                                                           \
        ks_status ks_tried = (call);                                                               \
        if (ks_tried != KS_OK)                                                                     \
            return ks_tried;                                                                       \
    } while (0)

/* ---- Parameters and options ---------------------------------------------------------------- */

typedef enum ks_param_type {
    KS_INT,
    KS_BOOL,
    KS_CHOICE,   /* the value is an index into `choices` */
    KS_REAL,     /* this and the next two use ks_value.real */
    KS_SECONDS,  /* written 2s, 500ms, 3min */
    KS_FRACTION, /* written 1% or 0.01 */
    KS_STRING,   /* one line of UTF-8, in ks_value.text, that lasts as long as the process */
} ks_param_type;

typedef union ks_value {
    int64_t integer;
    double real;
    const char *text;
} ks_value;

/* A parameter of an op, or an option of an implementation. Lists end with {0}.
 * An op's parameter becomes a results column, where -1 means "none": it is never negative. */
typedef struct ks_param {
    const char *name;
    const char *help;
    ks_param_type type;
    bool required;
    ks_value fallback;          /* where it is not required; part of the ids, so never change it */
    double min, max;            /* inclusive; a max of 0 means no limit */
    const char *const *choices; /* ends with NULL */
    bool opt_in;                /* other values than the fallback are only for ks_impl.handles */
} ks_param;

/* A value for each of a list of parameters. */
typedef struct ks_values {
    const char *const *names; /* ends with NULL */
    const ks_value *values;
} ks_values;

/* The position of `name`. Asking for one that is not declared is a bug, and aborts. */
static inline int ks_index(const ks_values *values, const char *name)
{
    for (int i = 0; values->names[i]; i++)
        if (strcmp(values->names[i], name) == 0)
            return i;
    fprintf(stderr, "ksweep: a module asked for \"%s\", which it does not declare\n", name);
    abort();
}

/* These search by name: call them in `prepare`, and keep them out of a short `run`. */
static inline int64_t ks_int(const ks_values *values, const char *name)
{
    return values->values[ks_index(values, name)].integer;
}

static inline double ks_real(const ks_values *values, const char *name)
{
    return values->values[ks_index(values, name)].real;
}

/* Empty where it has no fallback, and none was given. */
static inline const char *ks_text(const ks_values *values, const char *name)
{
    const char *text = values->values[ks_index(values, name)].text;
    return text ? text : "";
}

/* a * b for sizes, sticking at INT64_MAX. The harness refuses an operand that large. */
KS_INLINE int64_t ks_times(int64_t a, int64_t b)
{
    return b != 0 && a > INT64_MAX / b ? INT64_MAX : a * b;
}

/* ---- Element types ------------------------------------------------------------------------- */

/* KS_TF32 is stored as f32. KS_FP8 is e4m3. Those from KS_INT32 on are for outputs and generated
 * inputs, and are never a problem's type. A KS_MASK is a byte that holds 0 or 1. */
typedef enum ks_dtype {
    KS_F64,
    KS_F32,
    KS_TF32,
    KS_F16,
    KS_BF16,
    KS_FP8,
    KS_INT8,
    KS_INT32,
    KS_INT64,
    KS_UINT8,
    KS_MASK,
} ks_dtype;

static inline const char *ks_dtype_name(ks_dtype dtype)
{
    static const char *const names[] = {"f64",  "f32",   "tf32",  "f16",   "bf16", "fp8",
                                        "int8", "int32", "int64", "uint8", "bool"};
    return names[dtype];
}

KS_INLINE bool ks_is_integer(ks_dtype dtype)
{
    return dtype >= KS_INT8;
}

KS_INLINE int64_t ks_dtype_bytes(ks_dtype dtype)
{
    if (dtype == KS_F64 || dtype == KS_INT64)
        return 8;
    if (dtype == KS_F16 || dtype == KS_BF16)
        return 2;
    return dtype == KS_FP8 || dtype == KS_INT8 || dtype >= KS_UINT8 ? 1 : 4;
}

/* Scalar `index` of a buffer. */
KS_INLINE double ks_load(ks_dtype dtype, const void *buffer, int64_t index)
{
    if (dtype == KS_F64)
        return ((const double *)buffer)[index];
    if (dtype == KS_F32 || dtype == KS_TF32)
        return ((const float *)buffer)[index];
    if (dtype == KS_INT32)
        return ((const int32_t *)buffer)[index];
    if (dtype == KS_INT8)
        return ((const int8_t *)buffer)[index];
    if (dtype == KS_INT64)
        return (double)((const int64_t *)buffer)[index];
    if (dtype >= KS_UINT8)
        return ((const uint8_t *)buffer)[index];
    uint32_t own = dtype == KS_FP8 ? (uint32_t)((const uint8_t *)buffer)[index] << 8
                                   : ((const uint16_t *)buffer)[index];
    uint32_t magnitude = own & 0x7fff;
    uint32_t bits = magnitude << (dtype == KS_BF16 ? 16 : dtype == KS_F16 ? 13 : 12);
    float value;
    memcpy(&value, &bits, sizeof value);
    if (dtype == KS_F16) /* the factors move the exponent to f32's bias */
        value = magnitude < 0x7c00 ? value * 0x1p112f : magnitude == 0x7c00 ? INFINITY : NAN;
    if (dtype == KS_FP8)
        value = magnitude < 0x7f00 ? value * 0x1p120f : NAN;
    return own & 0x8000 ? -value : value;
}

/* The reverse, for a value within the type's range. It rounds towards zero below f32. */
KS_INLINE void ks_store(ks_dtype dtype, void *buffer, int64_t index, double value)
{
    float narrow = (float)value * (dtype == KS_F16 ? 0x1p-112f : dtype == KS_FP8 ? 0x1p-120f : 1);
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    uint32_t sign = bits >> 31, magnitude = bits & 0x7fffffff;
    if (dtype == KS_F64)
        ((double *)buffer)[index] = value;
    else if (dtype == KS_F32 || dtype == KS_TF32)
        ((float *)buffer)[index] = narrow;
    else if (dtype == KS_INT32)
        ((int32_t *)buffer)[index] = (int32_t)value;
    else if (dtype == KS_INT8)
        ((int8_t *)buffer)[index] = (int8_t)value;
    else if (dtype == KS_INT64)
        ((int64_t *)buffer)[index] = (int64_t)value;
    else if (dtype >= KS_UINT8)
        ((uint8_t *)buffer)[index] = (uint8_t)value;
    else if (dtype == KS_FP8)
        ((uint8_t *)buffer)[index] = (uint8_t)(sign << 7 | magnitude >> 20);
    else
        ((uint16_t *)buffer)[index] =
            (uint16_t)(sign << 15 | magnitude >> (dtype == KS_F16 ? 13 : 16));
}

/* An output is filled with this byte before the checked sample: a NaN in every float type, and
 * an integer that neither the inputs nor their sums reach. */
KS_INLINE int ks_poison_byte(ks_dtype dtype)
{
    return ks_is_integer(dtype) ? 0x80 : 0xff;
}

/* ---- Operands and their contents ----------------------------------------------------------- */

typedef enum ks_role {
    KS_ACTIVATION, /* an input that `residency` uploads, and that the check changes */
    KS_WEIGHT,     /* an input that stays as it is, so `prepare` may pack it */
    KS_OUTPUT,     /* outputs come last; an op with operands has at least one */
} ks_role;

struct ks_problem;
struct ks_work;
struct ks_operand;

/* An output's scalars at `count` ascending `indices`, in f64. Indices count scalars as they lie in
 * memory. Inputs come from ks_input() on work->operands, whose seeds change from call to call. */
typedef ks_status (*ks_reference)(const struct ks_problem *problem, const struct ks_work *work,
                                  const int64_t *indices, int64_t count, double *expected,
                                  ks_message *why);

/* Scalars `first` to `first + count` of an input that the op makes itself, from operand->seed and
 * the problem alone. The type must hold each exactly; see ks_truncate(). */
typedef void (*ks_generator)(const struct ks_problem *problem, const struct ks_operand *operand,
                             int64_t first, int64_t count, double *values);

/* What makes an input hard; see ks_op.harden. All zeros is no pattern. */
typedef struct ks_pattern {
    /* Scalars whose index leaves `phase` when divided by `period` are `peak`, with their sign. */
    int64_t period, phase;
    double peak;
    bool sparse; /* all the others are 0 */
    /* Each line has a scale and an offset of its own; see ks_line_scale(). The line of a scalar is
     * index / line_run % line_count. */
    int64_t line_run, line_count;
} ks_pattern;

typedef struct ks_operand {
    ks_role role;
    ks_dtype dtype;
    int64_t count; /* of scalars: a complex number is two */
    bool consumed; /* a call may overwrite this input, so each call gets a fresh copy */
    bool on_host;  /* lies in host memory even where the backend has its own */
    uint64_t seed; /* set by the op, different for each input; see ks_input() */
    double offset; /* added to every input value */
    /* If hermitian[2] is not 0, the input is a batch of half spectra, as a real transform of
     * these three extents (slowest first) would give. */
    int64_t hermitian[3];

    /* The shape, with the axes in the op's own order and strides in scalars. There are no gaps.
     * See ks_add_tensor(); where the op gives no shape, the harness gives one. */
    int axes;
    bool is_complex; /* the last axis holds the real and the imaginary part */
    int64_t dims[KS_MAX_AXES], strides[KS_MAX_AXES];

    /* Of an output. Each that is left 0 is taken from the work, or the op. */
    double tolerance, expected_rms, reference_cost;
    ks_reference reference;

    double spread; /* of an input's values about its offset: a power of two, or 0 for 1 */
    ks_pattern pattern;
    ks_generator generate; /* optional: stands in for ks_input(), so references must call it too */

    double tolerance_ratio;        /* an element may also be off by this share of itself */
    const char *const *axis_names; /* optional, for messages: "row", "column" */
} ks_operand;

/* Uniform in [-1, 1), with the full precision of f64 or of f32, from `seed` and `index` alone. */
KS_INLINE double ks_uniform(uint64_t seed, int64_t index, bool wide)
{
    uint64_t x = ((uint64_t)index + seed * 0xd1342543de82ef95ULL) * 0x9e3779b97f4a7c15ULL;
    x = (x ^ (x >> 32)) * 0xd6e8feb86659fd93ULL;
    x = (x ^ (x >> 32)) * 0xd6e8feb86659fd93ULL;
    if (wide)
        return (double)((int64_t)x >> 11) * (1.0 / 4503599627370496.0);
    return (float)(int32_t)((int64_t)x >> 39) * (1.0f / 16777216.0f);
}

/* Rounds towards zero to a value that `dtype` holds exactly. int8 spans -127..127. */
KS_INLINE double ks_truncate(ks_dtype dtype, double value)
{
    if (dtype == KS_F64)
        return value;
    float narrow = (float)value;
    if (dtype == KS_INT8)
        return (float)(int32_t)(narrow * 127.99f);
    if (dtype == KS_FP8) /* its subnormals lie on a grid of 2^-9 */
        narrow = (float)(int32_t)(narrow * 512.0f) * (1.0f / 512.0f);
    int dropped_bits = dtype == KS_F16 ? 13 : dtype == KS_BF16 ? 16 : dtype == KS_FP8 ? 20 : 0;
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    bits &= ~0U << dropped_bits;
    if (dtype == KS_FP8 &&
        bits << 1 == 0) /* GCC 12 can turn the casts above into truncf(), and 0 into -0 */
        bits = 0;
    memcpy(&narrow, &bits, sizeof bits);
    return narrow;
}

/* For scalar `*index` of a half spectrum: moves it to the scalar that it must mirror, and returns
 * the factor between the two, which is 0 for the imaginary part of a real coefficient. */
KS_INLINE int ks_mirror(const int64_t extents[3], int64_t *index)
{
    int64_t half = extents[2] / 2 + 1, part = *index % 2;
    int64_t column = *index / 2 % half, line = *index / 2 / half;
    if (column != 0 && 2 * column != extents[2])
        return 1;
    int64_t own = line % (extents[0] * extents[1]);
    int64_t twin = (extents[0] - own / extents[1]) % extents[0] * extents[1] +
                   (extents[1] - own % extents[1]) % extents[1];
    if (twin >= own)
        return twin == own && part ? 0 : 1;
    *index += (twin - own) * half * 2;
    return part ? -1 : 1;
}

/* A power of two from 2^-11 to 1. The first line's gives a variance near a norm's usual epsilon. */
KS_INLINE double ks_line_scale(uint64_t seed, int64_t line)
{
    double drawn = line ? ks_uniform(~seed, 2 * line, false) : -0.5;
    return (double)(1 << (int)(6 * drawn + 6)) * (1.0 / 2048);
}

/* Within 2 of zero; it is added before the scale is applied. */
KS_INLINE double ks_line_offset(uint64_t seed, int64_t line)
{
    return 2 * (line ? ks_uniform(~seed, 2 * line + 1, false) : 0.75);
}

KS_INLINE double ks_apply_pattern(const ks_operand *operand, int64_t index, double value)
{
    const ks_pattern *pattern = &operand->pattern;
    if (pattern->period && index % pattern->period == pattern->phase)
        value = value < 0 ? -pattern->peak : pattern->peak;
    else if (pattern->sparse)
        value = 0;
    if (!pattern->line_count)
        return value;
    int64_t line = index / pattern->line_run % pattern->line_count;
    value = (value + ks_line_offset(operand->seed, line)) * ks_line_scale(operand->seed, line);
    return operand->dtype == KS_F16 ? trunc(value * 16384) / 16384 : value; /* no subnormals */
}

/* Scalar `index` of an input. Backends fill buffers with this and references recompute it. */
KS_INLINE double ks_input(const ks_operand *operand, int64_t index)
{
    int sign = operand->hermitian[2] ? ks_mirror(operand->hermitian, &index) : 1;
    double value = ks_uniform(operand->seed, index, operand->dtype == KS_F64);
    double spread = operand->spread ? operand->spread : 1;
    value = sign * value * spread + operand->offset;
    return ks_truncate(operand->dtype, ks_apply_pattern(operand, index, value));
}

/* A buffer's digest is the sum of this over its little-endian 64-bit words, the last one padded
 * with zeros. A change to any one word changes the sum. */
KS_INLINE uint64_t ks_digest_term(uint64_t word, int64_t index)
{
    uint64_t x = word + ((uint64_t)index + 1) * 0x9e3779b97f4a7c15ULL;
    x = (x ^ (x >> 32)) * 0xd6e8feb86659fd93ULL;
    return (x ^ (x >> 32)) * 0xd6e8feb86659fd93ULL;
}

/* ---- Ops ----------------------------------------------------------------------------------- */

typedef struct ks_problem {
    ks_values params;
    ks_dtype dtype;
    int rank, ranks;    /* within a collective's group; 0 and 1 otherwise */
    int64_t free_bytes; /* of device memory, as the case begins; 0 in a plan, or if unknown */
    const void *data;   /* the op's `data` */
} ks_problem;

/* What one call does. It arrives zeroed. */
typedef struct ks_work {
    ks_operand *operands[KS_MAX_OPERANDS + 1]; /* the harness's; the last takes an op's surplus */
    int operand_count;
    double flop_count, byte_count;
    double bus_factor;         /* of a collective: bus bandwidth over algorithm bandwidth */
    double duration_s;         /* where the op itself fixes it; orders the schedule */
    int64_t dims[KS_MAX_DIMS]; /* of the output, slowest first, then 0; for corners and edges */
    double tolerance;          /* of the largest error over the output's RMS */
    double expected_rms;       /* of the output; stands in where few elements are checked */
    double reference_cost;     /* multiply-adds for one element of the reference */
    int64_t steps; /* optional: a call is so many in a row; times and counts are of one */
} ks_work;

/* Appends an operand with a seed of its own, and returns it for further settings. */
static inline ks_operand *ks_add_operand(ks_work *work, ks_role role, ks_dtype dtype, int64_t count)
{
    int index = work->operand_count++;
    ks_operand *operand = work->operands[index < KS_MAX_OPERANDS ? index : KS_MAX_OPERANDS];
    operand->role = role;
    operand->dtype = dtype;
    operand->count = count;
    operand->seed = (uint64_t)work->operand_count;
    return operand;
}

/* The same, with a shape. `order` lists the axes as memory holds them, slowest first; NULL is
 * row-major. With dims {n, c, h, w}, the order {0, 2, 3, 1} is NHWC. */
static inline ks_operand *ks_add_tensor(ks_work *work, ks_role role, ks_dtype dtype, int axes,
                                        const int64_t *dims, const int *order)
{
    ks_operand *operand = ks_add_operand(work, role, dtype, 1);
    operand->axes = axes;
    for (int i = axes <= KS_MAX_AXES ? axes - 1 : -1; i >= 0; i--) {
        int axis = order ? order[i] : i;
        operand->dims[axis] = dims[axis];
        operand->strides[axis] = operand->count;
        operand->count = ks_times(operand->count, dims[axis]);
    }
    return operand;
}

/* In C: ks_add_tensor(work, KS_OUTPUT, dtype, KS_DIMS(m, n), NULL). */
#define KS_DIMS(...)                                                                               \
    (int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), ((int64_t[]){__VA_ARGS__})

/* How one output compares with what it should be. Arrives with its limits, and zeros. */
typedef struct ks_comparison {
    double allowed_error, allowed_ratio; /* see ks_error() */
    int64_t checked;                     /* scalars; the checker sets it, ks_compare() does not */
    int64_t bad_count;
    int64_t first[KS_MAX_AXES], last[KS_MAX_AXES]; /* of the bad ones, on each axis */
    int64_t worst_index;
    double worst_error;
    double worst_expected; /* for messages; only an op in Python sets it */
} ks_comparison;

/* A scalar is bad if this is above allowed_error. */
KS_INLINE double ks_error(const ks_comparison *comparison, double got, double expected)
{
    double error = fabs(got - expected) - comparison->allowed_ratio * fabs(expected);
    return error == error ? error : INFINITY;
}

/* Adds scalar `index` of `output`. Each thread needs a comparison of its own; see ks_merge(). */
KS_INLINE void ks_compare(ks_comparison *comparison, const ks_operand *output, int64_t index,
                          double got, double expected)
{
    double error = ks_error(comparison, got, expected);
    if (error > comparison->worst_error) {
        comparison->worst_error = error;
        comparison->worst_index = index;
    }
    if (error <= comparison->allowed_error)
        return;
    for (int axis = 0; axis < output->axes; axis++) {
        int64_t at = index / output->strides[axis] % output->dims[axis];
        if (comparison->bad_count == 0 || at < comparison->first[axis])
            comparison->first[axis] = at;
        if (at > comparison->last[axis])
            comparison->last[axis] = at;
    }
    comparison->bad_count++;
}

KS_INLINE void ks_merge(ks_comparison *whole, const ks_comparison *part)
{
    if (part->worst_error > whole->worst_error) {
        whole->worst_error = part->worst_error;
        whole->worst_index = part->worst_index;
    }
    for (int axis = 0; part->bad_count && axis < KS_MAX_AXES; axis++) {
        if (whole->bad_count == 0 || part->first[axis] < whole->first[axis])
            whole->first[axis] = part->first[axis];
        if (part->last[axis] > whole->last[axis])
            whole->last[axis] = part->last[axis];
    }
    whole->checked += part->checked;
    whole->bad_count += part->bad_count;
}

/* The job of a checker: to hold every scalar of every output to something that is independent of
 * the kernel, in pieces of bounded memory. The device is idle, the inputs are as the kernel got
 * them, and the outputs are finite. A checker counts bad scalars and returns KS_OK, or returns
 * KS_WRONG with a reason of its own. KS_UNSUPPORTED and KS_OOM pass the job on: from the backend
 * to the op, and from the op to its references. */
typedef struct ks_check {
    const char *op;
    const ks_problem *problem;
    const ks_work *work;
    const void *const *operands; /* in the order of work->operands */
    ks_comparison *comparisons;  /* in that order too; the inputs' are not used */
    bool exact;                  /* verify=full: no checksums may stand in for single elements */
    int threads;                 /* as in ks_task */
    int64_t host_bytes_left;
    ks_message why;
} ks_check;

/* A sweep key that sets integer parameters, as `size` sets m, n and k. Lists end with {0}. */
typedef struct ks_shorthand {
    const char *name;
    const char *help;
    const char *const *targets; /* ends with NULL */
    /* Optional: the targets' value, once the other parameters are known. */
    int64_t (*derive)(int64_t given, const ks_values *params);
} ks_shorthand;

struct ks_task;
struct ks_backend;

typedef struct ks_op {
    size_t size; /* not read; leave it out */
    const char *name;
    const char *help;
    int tier; /* 0 calibration, 1 a single kernel, 2 a fused sequence */
    const ks_param *params;
    const ks_shorthand *shorthands; /* optional */
    /* Runs on a group of ranks. Needs a choice parameter "group": world, node, pairs. */
    bool collective;
    /* Optional: rewrites `values`, which `params` reads, so that equal problems look equal. */
    void (*normalise)(const ks_values *params, ks_value *values);
    /* KS_ERROR refuses the sweep (no such problem); KS_UNSUPPORTED skips the case (a type that
     * the op does not define). Must be quick: it runs for every case as the sweep is expanded. */
    ks_status (*describe)(const ks_problem *problem, ks_work *work, ks_message *why);
    ks_reference reference; /* of each output that has none of its own */
    /* Optional, on operands in host memory. With this, an output needs no reference; its tolerance
     * is then a share of its expected_rms, or of 1. */
    ks_status (*check)(ks_check *check);
    /* Optional. Changes the activations of a described `work` so that mistakes show, and the
     * outputs' tolerance and expected_rms to match, for untimed call 0, 1 and so on. An infinite
     * tolerance asks only for finite outputs. False when there is no such call. */
    bool (*harden)(const ks_problem *problem, ks_work *work, int call);
    const void *data; /* arrives as problem->data, so that one `describe` can serve several ops */
    /* Optional. Starts each case, on the open device and before any memory is taken. */
    ks_status (*begin)(struct ks_task *task, const struct ks_backend *backend, void *device,
                       void *stream);
    /* Optional. Follows each filling of input `index`, and may rewrite it in device memory, from
     * its seed and the problem alone. */
    ks_status (*refine)(struct ks_task *task, int index, void *buffer);
    /* For ksweep's own use: the Python file that supplies `begin`, `refine`, `check` and `harden`.
     * That `check` gets device memory, judges values that are not finite as well, and sets each
     * output's tolerance and expected_rms. */
    const char *python;
    /* Optional: the case's type, where the parameters say what it is. */
    ks_dtype (*dtype_of)(const ks_problem *problem);
    /* For ksweep's own use: the results stay with Python, and the one output is a placeholder. */
    bool keeps_outputs;
} ks_op;

/* ---- Implementations ----------------------------------------------------------------------- */

/* The ranks of a collective. Every member must make the same calls in the same order. */
typedef struct ks_group {
    int rank, ranks;
    void *mpi_comm; /* points to the group's MPI_Comm */
    bool shared;    /* some members are on one device */
    void (*barrier)(const struct ks_group *group);
    void (*broadcast)(const struct ks_group *group, void *data, int bytes, int root);
} ks_group;

/* One case, from `supports` to `release`. */
typedef struct ks_task {
    const ks_problem *problem;
    const ks_work *work;
    ks_values options;
    int threads;           /* on the cpu backend; the process is bound to as many cores */
    const ks_group *group; /* NULL unless the op is a collective */
    /* Device memory that lasts until after `release`; NULL where there is too little. */
    void *(*scratch)(struct ks_task *task, int64_t bytes);
    int64_t host_bytes_left; /* what a library may allocate on the host by itself */
    void *state;             /* the implementation's own */
    ks_message algorithm;    /* set in `prepare`: what the library chose */
    ks_message why;
    const void *data;  /* the implementation's `data` */
    ks_message remark; /* optional: what the reader of an `ok` row must know */
    /* Set in `prepare` if `run` waits for the device, so that the device timer need not find out by
     * failing to record it. */
    bool waits;
    bool is_recorded; /* set by the harness while `run` is recorded, and its work is not done */
    /* Set in `prepare` if the kernel adds in no fixed order, as with atomics, however seldom that
     * shows. Its calls are then held to the tolerance and not to the bit, and have no digest. */
    bool sums_vary;
} ks_task;

/* `operands` are buffers in the order of work->operands. `stream` is the backend's queue
 * (a cudaStream_t; NULL on the cpu): work that goes anywhere else fails the device timer's check.
 */
typedef struct ks_impl {
    size_t size; /* not read; leave it out */
    const char *name;
    const char *op;
    const char *backend;
    const char *help;
    const ks_param *options; /* optional; a sweep sets them as opt.NAME */
    /* Optional. Asked before any memory is taken. */
    ks_status (*supports)(ks_task *task);
    /* Optional and untimed. The inputs are filled, and are filled again afterwards, so a planner
     * may overwrite them. `run` may be given other buffers, with the same weights but other
     * activations. */
    ks_status (*prepare)(ks_task *task, void *const *operands, void *stream);
    /* The timed call. It must compute and write every output whole, and change no input that is not
     * `consumed`. On a GPU the device timer records it; one that waits for the device cannot be
     * recorded, and is timed with its launch and its work on the host. */
    ks_status (*run)(ks_task *task, void *const *operands, void *stream);
    /* Optional. Follows every `prepare`, a failed one too. */
    void (*release)(ks_task *task);
    const void *data; /* arrives as task->data, so that one function can serve several of these */
    /* Optional and untimed, after each sample, with the device idle: KS_WRONG for a fault that the
     * calls found themselves. */
    ks_status (*inspect)(ks_task *task);
    /* Optional, for a library that can only return outputs in memory of its own: copies those of
     * the last call on `operands` into them, if it has not yet. It comes before the harness reads
     * them, and is timed only under residency=roundtrip. */
    ks_status (*deliver)(ks_task *task, void *const *operands, void *stream);
    /* Optional: the op's `opt_in` parameters that it obeys, such as "complex". Ends with NULL. */
    const char *const *handles;
} ks_impl;

/* ---- Backends ------------------------------------------------------------------------------ */

/* Arrives with empty texts, and -1 or NaN in its numbers, which mean "unknown". */
typedef struct ks_device {
    char model[96];
    char uuid[64]; /* the same from every process, however devices are numbered there */
    char pci[16];  /* 0000:3b:00.0 */
    char link[32]; /* PCIe 5.0 x16 */
    char driver[64];
    int64_t cores, memory_bytes;
    double clock_mhz, memory_clock_mhz, power_limit_w;
    char serial[64], firmware[64];
    char ecc[8]; /* on, off */
} ks_device;

/* Why a device runs below its highest clock. The power cap is normal under load. */
typedef enum ks_throttle {
    KS_POWER_CAP = 1,
    KS_THERMAL = 2,
    KS_POWER_BRAKE = 4,
    KS_SLOWDOWN = 8,       /* by the hardware, which does not say whether for heat or power */
    KS_CLOCK_SETTING = 16, /* someone has set the clocks lower */
} ks_throttle;

/* Arrives as NaN and no reasons, which means "unknown". */
typedef struct ks_sensors {
    double energy_j; /* a counter that only rises; it may move in steps */
    double power_w, clock_mhz, temperature_c;
    double throttled;  /* 1 or 0 */
    unsigned throttle; /* ks_throttle bits */
    double memory_clock_mhz, memory_temperature_c;
} ks_sensors;

/* The columns of /sensors with these names. Arrives as -1, which means "not reported". */
typedef struct ks_errors {
    /* Counters, which only rise. A link joins two devices, as NVLink and XGMI do. */
    int64_t ecc_corrected, ecc_uncorrected, remapped_rows, pcie_replays, nvlink_errors;
    int64_t lifetime_corrected, lifetime_uncorrected;
    int64_t link_crc_errors, link_replays, link_recoveries, link_bad_packets;
    /* Faults of the moment, which are 0 on a sound device. */
    int64_t remap_pending, remap_failed, links_down, fabric_down, fabric_degraded;
    int64_t xid, application_xid; /* the code of an event since the last call */
    /* What works. The bus is reported only under load, since an idle one slows down. */
    int64_t links_up, pcie_generation, pcie_lanes, pcie_max_lanes;
} ks_errors;

/* How two buffers differ. Arrives zeroed. */
typedef struct ks_difference {
    int64_t count;  /* of scalars whose bits differ */
    int64_t first;  /* the lowest index among them */
    double largest; /* of their absolute differences; infinite where one side is not finite */
} ks_difference;

typedef enum ks_memory { KS_DEVICE_MEMORY, KS_HOST_MEMORY, KS_PINNED_MEMORY } ks_memory;

/* Queues the calls of one sample. */
typedef ks_status (*ks_enqueue)(void *context);

/* The backend "cpu" is the host: the harness finds its devices and binds the process before
 * `open`. Every other backend is an accelerator, and has `count`, `describe` and `copy`.
 * A process opens one device. `fill`, `poison`, `copy` and `evict` may return before they are
 * done, in the order of the stream. */
typedef struct ks_backend {
    size_t size; /* not read; leave it out */
    const char *name;
    const char *help;
    ks_status (*count)(int *count, ks_message *why); /* KS_UNAVAILABLE says why there is none */
    ks_status (*describe)(int index, ks_device *device, ks_message *why);
    ks_status (*open)(const char *uuid, void **device, void **stream, ks_message *why);
    void (*close)(void *device);

    /* `residency: alloc` times this pair, so it should cost what a framework's allocator does. */
    ks_status (*alloc)(void *device, ks_memory memory, int64_t bytes, void **buffer,
                       ks_message *why);
    void (*free)(void *device, ks_memory memory, void *buffer);
    ks_status (*copy)(void *device, void *to, const void *from, int64_t bytes, ks_message *why);

    /* These four take device memory. `scan` counts scalars that are poison, NaN or infinite. */
    ks_status (*fill)(void *device, const ks_operand *operand, void *buffer, ks_message *why);
    ks_status (*poison)(void *device, const ks_operand *operand, void *buffer, ks_message *why);
    ks_status (*scan)(void *device, const ks_operand *operand, const void *buffer,
                      int64_t *bad_count, ks_message *why);
    ks_status (*gather)(void *device, const ks_operand *operand, const void *buffer,
                        const int64_t *indices, int64_t count, double *values, ks_message *why);

    ks_status (*sync)(void *device, ks_message *why);  /* all streams; NULL if calls block */
    ks_status (*evict)(void *device, ks_message *why); /* empties the last-level cache */

    /* The device timer; NULL where it is the host's clock. `record` keeps what `enqueue` puts on
     * the stream, without running it; after KS_ERROR the harness times the calls as they run.
     * `replay` runs a recording, waits, and gives the device's own time for all of it, launch cost
     * removed. */
    ks_status (*record)(void *device, ks_enqueue enqueue, void *context, void **recording,
                        ks_message *why);
    ks_status (*replay)(void *device, void *recording, double *elapsed_s, ks_message *why);
    void (*forget)(void *device, void *recording);

    /* Optional. With `energy`, which may be slow, it is called from a second thread. */
    void (*sense)(void *device, bool energy, ks_sensors *sensors);

    /* Optional, both or neither; they take device memory and wait for the result. Without them
     * there is no `verify: every`, and nothing guards the inputs or the memory around operands.
     * A backend that has them has `copy`, and takes addresses inside its buffers; a buffer to
     * digest is aligned to KS_ALIGNMENT. See ks_digest_term(). Each buffer that the harness
     * takes from it has KS_GUARD_BYTES at either end, and its data between them. For an
     * implementation with `deliver`, unused bytes may come before the first guard. */
    ks_status (*digest)(void *device, const void *buffer, int64_t bytes, uint64_t *digest,
                        ks_message *why);
    ks_status (*compare)(void *device, const ks_operand *operand, const void *buffer,
                         const void *other, ks_difference *difference, ks_message *why);

    /* Optional. */
    int64_t (*eviction_bytes)(void *device); /* how much other data empties the cache */
    int64_t (*free_bytes)(void *device);     /* of an accelerator's memory */
    void (*count_errors)(void *device, ks_errors *errors); /* from a second thread */
    /* False where the device has no arithmetic for the type. Asked after a refusal. */
    bool (*has_type)(void *device, ks_dtype dtype);
    ks_status (*check)(void *device, ks_check *check); /* on device memory; waits for the result */
    /* Whether work since `open` has left every launch slower, for as long as the process lives. */
    bool (*is_slowed)(void *device);
} ks_backend;

/* ---- Modules ------------------------------------------------------------------------------- */

/* Each list is optional, and ends with NULL. */
typedef struct ks_module {
    int abi_version;
    size_t layout;
    const ks_op *const *ops;
    const ks_backend *const *backends;
    const ks_impl *const *impls;
    const char *(*library)(void); /* optional: "FFTW 3.3.10"; asked after `prepare` */
} ks_module;

#ifdef __cplusplus
#define KS_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define KS_EXPORT __attribute__((visibility("default")))
#endif

/* Tells apart headers of one version, between releases. */
#define KS_LAYOUT                                                                                  \
    (sizeof(ks_param) + sizeof(ks_shorthand) + sizeof(ks_operand) + sizeof(ks_problem) +           \
     sizeof(ks_work) + sizeof(ks_op) + sizeof(ks_task) + sizeof(ks_impl) + sizeof(ks_backend) +    \
     sizeof(ks_device) + sizeof(ks_sensors) + sizeof(ks_errors) + sizeof(ks_module))

/* KS_MODULE(.impls = impls); */
#define KS_MODULE(...)                                                                             \
    KS_EXPORT const ks_module ksweep_module = {                                                    \
        .abi_version = KS_ABI_VERSION, .layout = KS_LAYOUT, __VA_ARGS__}

#endif
