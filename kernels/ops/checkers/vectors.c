/* triad, spmv and gather: each element is computed again from the operands. */
#include "ops/checkers/checkers.h"
#include "ops/checkers/pieces.h"
#include "ops/checkers/scalars.h"
#include "ops/gather.h"
#include "ops/spmv.h"
#include "ops/triad.h"

#define PIECE (16 << 10) /* elements */

typedef struct twin {
    void (*compute)(const ks_check *check, ks_range elements, double *expected);
} twin;

static void check_piece(ks_check *check, const void *context, int64_t piece, void *memory)
{
    int output = check->work->operand_count - 1;
    ks_range mine = ks_piece(check->work->operands[output]->count, PIECE, piece);
    ((const twin *)context)->compute(check, mine, memory);
    ks_compare_run(check, output, mine.first, 1, mine.count, memory);
}

/* `cost` is that of an element; see ks_pieces. */
static ks_status check_against(ks_check *check, twin of, double cost)
{
    int64_t count = check->work->operands[check->work->operand_count - 1]->count;
    return ks_check_pieces(check, (ks_pieces){ks_divide_up(count, PIECE), cost * count,
                                              sizeof(double[2][PIECE]), &of, check_piece});
}

static void triad(const ks_check *check, ks_range elements, double *expected)
{
    double *c = expected + PIECE;
    ks_read_run(check, KS_TRIAD_B, elements.first, 1, elements.count, expected);
    ks_read_run(check, KS_TRIAD_C, elements.first, 1, elements.count, c);
    for (int64_t i = 0; i < elements.count; i++)
        expected[i] += KS_TRIAD_SCALE * c[i];
}

static void spmv(const ks_check *check, ks_range rows, double *expected)
{
    const void *values = check->operands[KS_SPMV_VALUES], *x = check->operands[KS_SPMV_X];
    const int32_t *starts = (const int32_t *)check->operands[KS_SPMV_STARTS] + rows.first;
    const int32_t *columns = check->operands[KS_SPMV_COLUMNS];
    ks_dtype dtype = check->problem->dtype == KS_F64 ? KS_F64 : KS_F32;
    for (int64_t row = 0; row < rows.count; row++) {
        double sum = 0;
        for (int64_t i = starts[row]; i < starts[row + 1]; i++)
            sum += ks_load(dtype, values, i) * ks_load(dtype, x, columns[i]);
        expected[row] = sum;
    }
}

static void gather(const ks_check *check, ks_range reads, double *expected)
{
    const int32_t *places = (const int32_t *)check->operands[KS_GATHER_PLACES] + reads.first;
    ks_dtype dtype = check->problem->dtype == KS_F64 ? KS_F64 : KS_F32;
    for (int64_t i = 0; i < reads.count; i++)
        expected[i] = ks_load(dtype, check->operands[KS_GATHER_TABLE], places[i]);
}

ks_status ks_check_triad(ks_check *check)
{
    return check_against(check, (twin){triad}, 3);
}

ks_status ks_check_spmv(ks_check *check)
{
    return check_against(check, (twin){spmv}, 3.0 * ks_spmv_shape_of(check->problem).per_row);
}

ks_status ks_check_gather(ks_check *check)
{
    return check_against(check, (twin){gather}, 10);
}
