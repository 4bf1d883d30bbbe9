/* Sums over an input's lines. A line is all the scalars that share their place along one axis: a
 * row, a column, or a channel of all images. */
#pragma once

#include <ksweep/plugin.h>

#define KS_LINE_RUN 512 /* scalars that are made at a time */

typedef struct ks_lines {
    int64_t count, length;
    int64_t run; /* scalars of a line that lie side by side */
} ks_lines;

static inline ks_lines ks_lines_of(const ks_operand *operand, int axis)
{
    return (ks_lines){operand->dims[axis], operand->count / operand->dims[axis],
                      operand->strides[axis]};
}

static inline int64_t ks_line_at(ks_lines lines, int64_t index)
{
    return index / lines.run % lines.count;
}

/* Scalars `first` to `first + count` of a line. */
void ks_line_inputs(const ks_operand *operand, ks_lines lines, int64_t line, int64_t first,
                    int64_t count, double *values);

/* Means over a line: of its distance from `centre`, and of the square, unless said otherwise. */
typedef struct ks_means {
    double centre, first, second;
} ks_means;

ks_means ks_line_means(const ks_operand *operand, ks_lines lines, int64_t line, double centre);

/* An output whose every element needs the means of its line. */
typedef struct ks_linewise {
    const ks_work *work;
    ks_lines lines;
    ks_means (*means)(const ks_work *work, ks_lines lines, int64_t line);
    double (*element)(const ks_work *work, ks_means means, int64_t index);
} ks_linewise;

/* As ks_op.reference. Each line is summed once. */
ks_status ks_linewise_reference(ks_linewise output, const int64_t *indices, int64_t count,
                                double *expected, ks_message *why);

/* The same for an output of one sum for each of `operand`'s lines along its second axis. */
void ks_line_sums(const ks_operand *operand, const int64_t *indices, int64_t count,
                  double *expected);
