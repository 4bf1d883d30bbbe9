#include "ops/checkers/contraction.h"

#include "ops/checkers/checksums.h"
#include "ops/checkers/pieces.h"
#include "ops/checkers/scalars.h"

#define PANEL_ROWS 96 /* of a piece, each the checksum of a block */
#define PANEL_COLUMNS KS_MAX_SPAN
#define LEAST_PANEL 64 /* rows or columns, where threads would otherwise be idle */
#define SLAB 256       /* of the depth */
#define TILE_LINES 48  /* of the right factor, so that a tile stays in the second-level cache */
#define SUSPECT_GAP 16 /* columns; suspects nearer than this are computed together */

typedef struct plan {
    const ks_contraction *of;
    int64_t rows, columns, depth, block;
    int64_t panel_rows, panel_columns, panels_down, panels_across;
} plan;

typedef struct panel {
    int64_t matrix;
    ks_range rows, columns;
} panel;

#define PANEL_SCALARS (PANEL_ROWS * (PANEL_COLUMNS + KS_ROW_GAP))

typedef struct workspace {
    double tile[(TILE_LINES + KS_ROW_GAP) * (KS_MAX_SPAN + KS_ROW_GAP)];
    double left[PANEL_ROWS * (SLAB + KS_ROW_GAP)];
    double elements[PANEL_SCALARS], checksums[PANEL_SCALARS], got[PANEL_SCALARS];
} workspace;

static ks_range part_of(ks_range whole, int64_t done, int64_t size)
{
    return (ks_range){whole.first + done, ks_min(size, whole.count - done)};
}

/* The checksums of a panel of any of the tensors; zeros if it has no buffer. */
static ks_matrix read_checksums(const ks_tensor *tensor, panel at, int64_t block, workspace *w,
                                double *memory)
{
    ks_matrix sums = ks_zeros_in(memory, ks_divide_up(at.rows.count, block), at.columns.count);
    for (int64_t row = 0; tensor->buffer && row < at.rows.count; row += KS_BLOCK) {
        ks_range rows = part_of(at.rows, row, KS_BLOCK);
        ks_add_checksums(ks_rows(sums, row / block, ks_divide_up(rows.count, block)),
                         ks_read_tile(tensor, at.matrix, rows, at.columns, w->tile), block);
    }
    return sums;
}

static void add_slab(const ks_tensor *right, panel at, ks_matrix left, ks_matrix sums, workspace *w)
{
    bool by_columns = ks_reads_by_columns(right, at.rows.count, at.columns.count);
    int64_t height = by_columns ? SLAB : TILE_LINES,
            width = by_columns ? TILE_LINES : PANEL_COLUMNS;
    for (int64_t row = 0; row < at.rows.count; row += height) {
        for (int64_t column = 0; column < at.columns.count; column += width) {
            ks_matrix tile = ks_read_tile(right, at.matrix, part_of(at.rows, row, height),
                                          part_of(at.columns, column, width), w->tile);
            ks_add_product(ks_columns(sums, column, tile.columns), ks_columns(left, row, tile.rows),
                           tile);
        }
    }
}

static ks_matrix compute(const plan *p, panel at, int64_t block, workspace *w, double *memory)
{
    ks_matrix sums = read_checksums(&p->of->bias, at, block, w, memory);
    for (int64_t done = 0; done < p->depth; done += SLAB) {
        ks_range slab = part_of((ks_range){0, p->depth}, done, SLAB);
        ks_matrix left =
            read_checksums(&p->of->left, (panel){at.matrix, at.rows, slab}, block, w, w->left);
        int64_t added = p->depth - p->of->subtracted - done;
        for (int64_t row = 0; added < left.columns && row < left.rows; row++)
            for (int64_t column = added > 0 ? added : 0; column < left.columns; column++)
                *ks_at(left, row, column) *= -1;
        add_slab(&p->of->right, (panel){at.matrix, slab, at.columns}, left, sums, w);
    }
    return sums;
}

static void compare_elements(ks_check *check, const plan *p, panel at, workspace *w)
{
    const ks_tensor *result = &p->of->result;
    ks_matrix expected = compute(p, at, 1, w, w->elements);
    ks_offset origin = ks_matrix_origin(result, at.matrix);
    for (int64_t row = 0; row < at.rows.count; row++) {
        double *values = ks_at(expected, row, 0);
        for (int64_t i = 0; p->of->relu && i < at.columns.count; i++)
            values[i] = values[i] > 0 ? values[i] : 0;
        ks_offset start = ks_first_run(&result->rows, origin, part_of(at.rows, row, 1)).first;
        for (int64_t done = 0; done < at.columns.count;) {
            ks_run run =
                ks_first_run(&result->columns, start, part_of(at.columns, done, PANEL_COLUMNS));
            ks_compare_run(check, p->of->output, run.first.index, run.step.index, run.count,
                           values + done);
            done += run.count;
        }
    }
}

/* `at` is one block high, and has these checksums. False at the first bad element. */
static bool compare_block(ks_check *check, const plan *p, panel at, const double *got,
                          const double *expected, workspace *w)
{
    ks_comparison *comparison = &check->comparisons[p->of->output];
    int64_t cleared = at.columns.count, bad_before = comparison->bad_count;
    for (int64_t first = 0; first < at.columns.count; first++) {
        if (ks_checksum_clears(comparison, got[first], expected[first]))
            continue;
        int64_t last = first;
        for (int64_t i = first; i < ks_min(at.columns.count, last + SUSPECT_GAP); i++)
            last = ks_checksum_clears(comparison, got[i], expected[i]) ? last : i;
        ks_range suspects = part_of(at.columns, first, last + 1 - first);
        compare_elements(check, p, (panel){at.matrix, at.rows, suspects}, w);
        if (comparison->bad_count > bad_before)
            return false;
        cleared -= suspects.count;
        first = last;
    }
    comparison->checked += cleared * at.rows.count;
    return true;
}

static bool compare_checksums(ks_check *check, const plan *p, panel at, workspace *w)
{
    ks_matrix expected = compute(p, at, p->block, w, w->checksums);
    ks_matrix got = read_checksums(&p->of->result, at, p->block, w, w->got);
    for (int64_t i = 0; i < got.rows; i++) {
        panel block = {at.matrix, part_of(at.rows, i * p->block, p->block), at.columns};
        if (!compare_block(check, p, block, ks_at(got, i, 0), ks_at(expected, i, 0), w))
            return false;
    }
    return true;
}

/* Among many errors some cancel by chance, so a panel with a bad element is computed whole. */
static void check_panel(ks_check *check, const void *context, int64_t piece, void *memory)
{
    const plan *p = context;
    workspace *w = memory;
    panel at = {piece / p->panels_across / p->panels_down,
                ks_piece(p->rows, p->panel_rows, piece / p->panels_across % p->panels_down),
                ks_piece(p->columns, p->panel_columns, piece % p->panels_across)};
    ks_comparison before = check->comparisons[p->of->output];
    if (p->block > 1 && compare_checksums(check, p, at, w))
        return;
    check->comparisons[p->of->output] = before;
    for (int64_t row = 0; row < at.rows.count; row += PANEL_ROWS)
        compare_elements(check, p,
                         (panel){at.matrix, part_of(at.rows, row, PANEL_ROWS), at.columns}, w);
}

static int64_t extent_of(const ks_axes *axes)
{
    int64_t extent = 1;
    for (int axis = 0; axis < axes->count; axis++)
        extent *= axes->extents[axis];
    return extent;
}

/* Each panel reads its part of both factors, so they are as large as leaves every thread some. */
static void choose_panels(plan *p, int64_t wanted)
{
    p->panel_rows = ks_min(p->rows, PANEL_ROWS * p->block);
    p->panel_columns = ks_min(p->columns, PANEL_COLUMNS);
    for (;;) {
        p->panels_down = ks_divide_up(p->rows, p->panel_rows);
        p->panels_across = ks_divide_up(p->columns, p->panel_columns);
        int64_t *longer = p->panel_rows > p->panel_columns ? &p->panel_rows : &p->panel_columns;
        if (p->panels_down * p->panels_across >= wanted || *longer <= LEAST_PANEL)
            return;
        *longer = ks_divide_up(*longer, 2L * KS_BLOCK) * KS_BLOCK;
    }
}

ks_status ks_check_contraction(ks_check *check, const ks_contraction *contraction)
{
    plan p = {contraction, extent_of(&contraction->result.rows),
              extent_of(&contraction->result.columns), extent_of(&contraction->left.columns)};
    int64_t matrices = extent_of(&contraction->result.matrices);
    double elements = (double)matrices * p.rows * p.columns;
    p.block = contraction->relu ? 1 : ks_choose_block(check, p.rows, elements * p.depth);
    choose_panels(&p, ks_divide_up(2L * check->threads, matrices));
    double cost = elements * (1 + p.depth * (1.0 / p.rows + 1.0 / p.columns + 0.25 / p.block));
    return ks_check_pieces(check, (ks_pieces){matrices * p.panels_down * p.panels_across, cost,
                                              sizeof(workspace), &p, check_panel});
}
