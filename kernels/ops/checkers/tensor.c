#include "ops/checkers/tensor.h"

#include "ops/checkers/scalars.h"

/* In the time of a scalar that lies next to the last. */
#define RUN_COST 64.0
#define SPACED_COST 4.0
#define NEW_LINE_COST 12.0
#define LINE_SCALARS 16

#define LINES_AHEAD 2

static ks_offset moved(ks_offset from, ks_offset step, int64_t count)
{
    return (ks_offset){
        from.index + count * step.index,
        {from.pixel[0] + count * step.pixel[0], from.pixel[1] + count * step.pixel[1]}};
}

void ks_add_axis(ks_axes *axes, int64_t extent, ks_offset step)
{
    if (extent == 1)
        return;
    ks_offset span = moved((ks_offset){0}, step, extent);
    if (axes->count > 0 && memcmp(&span, &axes->steps[axes->count - 1], sizeof span) == 0)
        extent *= axes->extents[--axes->count];
    axes->extents[axes->count] = extent;
    axes->steps[axes->count++] = step;
}

ks_run ks_first_run(const ks_axes *axes, ks_offset origin, ks_range range)
{
    ks_run run = {origin, .count = range.count};
    int64_t rest = range.first;
    for (int axis = axes->count - 1; axis >= 0; axis--) {
        int64_t at = axis > 0 ? rest % axes->extents[axis] : rest;
        rest = axis > 0 ? rest / axes->extents[axis] : 0;
        run.first = moved(run.first, axes->steps[axis], at);
        if (axis == axes->count - 1) {
            run.step = axes->steps[axis];
            run.count = ks_min(range.count, axes->extents[axis] - at);
        }
    }
    return run;
}

ks_offset ks_matrix_origin(const ks_tensor *tensor, int64_t matrix)
{
    return ks_first_run(&tensor->matrices, tensor->origin, (ks_range){matrix, 1}).first;
}

static double cost_along(const ks_axes *axes, int64_t count)
{
    ks_run run = ks_first_run(axes, (ks_offset){0}, (ks_range){0, count});
    int64_t stride = llabs(run.step.index);
    return RUN_COST / run.count + (stride <= 1             ? 1
                                   : stride < LINE_SCALARS ? SPACED_COST
                                                           : NEW_LINE_COST);
}

bool ks_reads_by_columns(const ks_tensor *tensor, int64_t rows, int64_t columns)
{
    return cost_along(&tensor->rows, rows) < cost_along(&tensor->columns, columns);
}

static int split_into_runs(const ks_axes *axes, ks_offset origin, ks_range range, ks_run *runs)
{
    int count = 0;
    for (; range.count > 0; count++) {
        runs[count] = ks_first_run(axes, origin, range);
        range = (ks_range){range.first + runs[count].count, range.count - runs[count].count};
    }
    return count;
}

static bool is_padding(const ks_tensor *tensor, ks_offset at)
{
    return (uint64_t)at.pixel[0] >= (uint64_t)tensor->image[0] ||
           (uint64_t)at.pixel[1] >= (uint64_t)tensor->image[1];
}

static void read_run(const ks_tensor *tensor, ks_offset line, const ks_run *run, double *values)
{
    ks_offset first = moved(line, run->first, 1);
    int64_t begin = 0, end = run->count;
    if (tensor->image[0]) {
        while (begin < end && is_padding(tensor, moved(first, run->step, begin)))
            values[begin++] = 0;
        while (begin < end && is_padding(tensor, moved(first, run->step, end - 1)))
            values[--end] = 0;
    }
    ks_load_run(tensor->dtype, tensor->buffer, first.index + begin * run->step.index,
                run->step.index, end - begin, values + begin);
}

static ks_matrix read_lines(const ks_tensor *tensor, ks_offset origin, const ks_axes *outer,
                            ks_range lines, const ks_axes *inner, ks_range along, double *memory)
{
    ks_matrix tile = ks_matrix_in(memory, lines.count, along.count);
    ks_run runs[KS_MAX_SPAN];
    int run_count = split_into_runs(inner, (ks_offset){0}, along, runs);
    for (int64_t line = 0; line < lines.count;) {
        ks_run starts =
            ks_first_run(outer, origin, (ks_range){lines.first + line, lines.count - line});
        for (int64_t i = 0; i < starts.count; i++, line++) {
            double *values = ks_at(tile, line, 0);
            if (run_count == 1 && runs->step.index == 1)
                ks_prefetch_run(tensor->dtype, tensor->buffer,
                                moved(starts.first, starts.step, i + LINES_AHEAD).index +
                                    runs->first.index,
                                along.count);
            for (int r = 0; r < run_count; values += runs[r++].count)
                read_run(tensor, moved(starts.first, starts.step, i), &runs[r], values);
        }
    }
    return tile;
}

ks_matrix ks_read_tile(const ks_tensor *tensor, int64_t matrix, ks_range rows, ks_range columns,
                       double *memory)
{
    ks_offset origin = ks_matrix_origin(tensor, matrix);
    if (ks_reads_by_columns(tensor, rows.count, columns.count))
        return ks_transposed(
            read_lines(tensor, origin, &tensor->columns, columns, &tensor->rows, rows, memory));
    return read_lines(tensor, origin, &tensor->rows, rows, &tensor->columns, columns, memory);
}
