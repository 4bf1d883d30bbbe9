/* The steps of ks_input(), each as a short loop: a CPU overlaps those better than one long one. */
#include "ops/inputs.h"

#include "integers.h"

#define GOLDEN 0x9e3779b97f4a7c15ULL
#define MIXER 0xd6e8feb86659fd93ULL

/* As ks_uniform(), whose first product becomes a sum: most vector units cannot multiply 64 bits. */
KS_ALWAYS_INLINE void draw_as(bool wide, const ks_operand *operand, int64_t first, int64_t stride,
                              int64_t count, double *restrict values)
{
    uint64_t counter = ((uint64_t)first + operand->seed * 0xd1342543de82ef95ULL) * GOLDEN;
    double spread = operand->spread ? operand->spread : 1;
    for (int64_t i = 0; i < count; i++, counter += stride * GOLDEN) {
        uint64_t x = (counter ^ counter >> 32) * MIXER;
        x = (x ^ x >> 32) * MIXER;
        double drawn = wide ? (double)((int64_t)x >> 11) : (int32_t)(x >> 32) >> 7;
        values[i] = drawn * (spread * (wide ? 0x1p-52 : 0x1p-24)) + operand->offset;
    }
}

KS_VECTORISED static void draw(const ks_operand *operand, int64_t first, int64_t stride,
                               int64_t count, double *values)
{
    if (operand->dtype == KS_F64)
        draw_as(true, operand, first, stride, count, values);
    else
        draw_as(false, operand, first, stride, count, values);
}

static void add_peaks(const ks_operand *operand, int64_t first, int64_t count, double *values)
{
    const ks_pattern *pattern = &operand->pattern;
    int64_t period = pattern->period;
    for (int64_t i = (pattern->phase + period - first % period) % period; i < count; i += period) {
        draw_as(operand->dtype == KS_F64, operand, first + i, 1, 1, &values[i]);
        values[i] = values[i] < 0 ? -pattern->peak : pattern->peak;
    }
}

/* Where each scalar has another line than the last, a line's scalars are `lines` apart. */
KS_VECTORISED static void scale_crossing_lines(const ks_operand *operand, int64_t first,
                                               int64_t count, double *restrict values)
{
    int64_t lines = operand->pattern.line_count, line = first % lines;
    for (int64_t start = 0; start < ks_min(count, lines);
         start++, line = line + 1 < lines ? line + 1 : 0) {
        double offset = ks_line_offset(operand->seed, line),
               scale = ks_line_scale(operand->seed, line);
        for (int64_t i = start; i < count; i += lines)
            values[i] = (values[i] + offset) * scale;
    }
}

KS_VECTORISED static void scale_lines(const ks_operand *operand, int64_t first, int64_t count,
                                      double *restrict values)
{
    uint64_t seed = operand->seed;
    int64_t run = operand->pattern.line_run, lines = operand->pattern.line_count;
    for (int64_t done = 0, length; done < count; done += length) {
        int64_t line = (first + done) / run % lines;
        double offset = ks_line_offset(seed, line), scale = ks_line_scale(seed, line);
        length = ks_min(count - done, run - (first + done) % run);
        for (int64_t i = done; i < done + length; i++)
            values[i] = (values[i] + offset) * scale;
    }
}

KS_VECTORISED static void drop_subnormals(int64_t count, double *values)
{
    for (int64_t i = 0; i < count; i++)
        values[i] = trunc(values[i] * 0x1p14) * 0x1p-14;
}

KS_ALWAYS_INLINE void truncate_as(ks_dtype dtype, int64_t count, double *values)
{
    for (int64_t i = 0; i < count; i++)
        values[i] = ks_truncate(dtype, values[i]);
}

KS_VECTORISED static void truncate_all(ks_dtype dtype, int64_t count, double *values)
{
    KS_WITH_CONSTANT_DTYPE(truncate_as, dtype, count, values);
}

/* Only the first and last point of a line of a half spectrum can mirror another. */
static void mirror_line_ends(const ks_operand *operand, int64_t first, int64_t stride,
                             int64_t count, double *values)
{
    int64_t line = 2 * (operand->hermitian[2] / 2 + 1), step = stride % line;
    for (int64_t i = 0; i < count;) {
        int64_t within = (first + i * stride) % line;
        if (within < 2 || within >= line - 2) {
            values[i] = ks_input(operand, first + i * stride);
            i++;
        } else {
            i += step ? ks_divide_up(line - 2 - within, step) : count;
        }
    }
}

void ks_spaced_inputs(const ks_operand *operand, int64_t first, int64_t stride, int64_t count,
                      double *values)
{
    const ks_pattern *pattern = &operand->pattern;
    if (stride != 1 && (pattern->period || pattern->line_count)) {
        for (int64_t i = 0; i < count; i++)
            values[i] = ks_input(operand, first + i * stride);
        return;
    }
    if (pattern->sparse)
        memset(values, 0, count * sizeof *values);
    else
        draw(operand, first, stride, count, values);
    if (pattern->period)
        add_peaks(operand, first, count, values);
    if (pattern->line_count)
        (pattern->line_run == 1 ? scale_crossing_lines : scale_lines)(operand, first, count,
                                                                      values);
    if (pattern->line_count && operand->dtype == KS_F16)
        drop_subnormals(count, values);
    truncate_all(operand->dtype, count, values);
    if (operand->hermitian[2])
        mirror_line_ends(operand, first, stride, count, values);
}

void ks_inputs(const ks_operand *operand, int64_t first, int64_t count, double *values)
{
    ks_spaced_inputs(operand, first, 1, count, values);
}
