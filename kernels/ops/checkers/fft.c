/* The twin of a batch of Fourier transforms. The checksums are over blocks of the batch.
 *
 * Every kind is a forward complex transform of the full extents. A real signal gets zeros, and an
 * inverse is conjugated before and after. A half spectrum is padded with zeros: the other half
 * would add as much again to the real parts.
 *
 * A transform that is too large for the memory is decimated: each round computes the outputs whose
 * place on the first axis leaves one remainder. */
#include "ops/fft.h"

#include "ops/checkers/checksums.h"
#include "ops/checkers/dft.h"
#include "ops/checkers/pieces.h"
#include "ops/checkers/scalars.h"
#include "ops/ops.h"
#include "ops/roots.h"

#define RUN (KS_RUN / 2)      /* points */
#define PIECE 8192            /* points */
#define OWN_BYTES (16 << 20)  /* a thread takes transforms of up to this by itself */
#define LEAST_BYTES (1 << 20) /* that are taken however few are left */
#define TRANSFORM_COST 16.0   /* of a point, in scalars that are read */

typedef struct side {
    int operand, parts; /* a point has two scalars, or one */
    int64_t last;       /* points that are stored along the last axis */
} side;

typedef struct plan {
    ks_fft_shape shape;
    int64_t extents[3];
    side input, output;
    int64_t block, signals_per_piece;
    int first;                  /* the axis that is decimated */
    int64_t rounds;             /* by this factor */
    int64_t lengths[3], points; /* of a signal, after that */
    int64_t room;               /* points that it needs */
    ks_roots roots;             /* of the first axis */
    ks_dft *dfts[3];
} plan;

/* Members of the batch, of which each block is one signal. */
typedef struct job {
    const plan *plan;
    ks_range members;
    int64_t block, round;
    double complex *points;
    _Atomic bool *suspect;
    void (*visit)(ks_check *check, const struct job *j, ks_range members, const int64_t at[3],
                  int64_t count, double complex *points);
} job;

static int64_t index_of(const plan *p, side s, int64_t member, const int64_t at[3])
{
    return (((member * p->extents[0] + at[0]) * p->extents[1] + at[1]) * s.last + at[2]) * s.parts;
}

KS_VECTORISED static void read_checksums(const ks_check *check, const job *j, side s,
                                         ks_range members, const int64_t at[3], int64_t count,
                                         double *restrict sums)
{
    memset(sums, 0, count * s.parts * sizeof *sums);
    for (int64_t i = 0; i < members.count; i++) {
        double values[KS_RUN], weight = ks_weight(j->block, i);
        ks_read_run(check, s.operand, index_of(j->plan, s, members.first + i, at), 1,
                    count * s.parts, values);
        for (int64_t k = 0; k < count * s.parts; k++)
            sums[k] += weight * values[k];
    }
}

static void load_run(ks_check *check, const job *j, ks_range members, const int64_t start[3],
                     int64_t count, double complex *points)
{
    const plan *p = j->plan;
    double values[KS_RUN], sign = p->shape.inverse ? -1 : 1;
    memset(points, 0, count * sizeof *points);
    int64_t at[3] = {start[0], start[1], start[2]};
    for (; at[p->first] < p->extents[p->first] && at[2] < p->input.last;
         at[p->first] += p->lengths[p->first]) {
        int64_t stored = ks_min(count, p->input.last - at[2]);
        read_checksums(check, j, p->input, members, at, stored, values);
        for (int64_t i = 0; i < stored; i++) {
            double complex z = p->input.parts == 1
                                   ? values[i]
                                   : ks_complex(values[2 * i], sign * values[2 * i + 1]);
            if (p->shape.kind == KS_FFT_C2R && at[2] + i != 0 && 2 * (at[2] + i) != p->extents[2])
                z *= 2;
            if (j->round > 0)
                z *=
                    ks_root_of_product(&p->roots, j->round, at[p->first] + (p->first == 2 ? i : 0));
            points[i] += z;
        }
    }
}

static void compare_stored(ks_check *check, const job *j, ks_range members, const int64_t at[3],
                           int64_t count, const double complex *points)
{
    const plan *p = j->plan;
    double expected[KS_RUN], got[KS_RUN], sign = p->shape.inverse ? -1 : 1;
    int parts = p->output.parts;
    for (int64_t i = 0; i < count * parts; i++)
        expected[i] = parts == 1 ? creal(points[i])
                      : i % 2    ? sign * cimag(points[i / 2])
                                 : creal(points[i / 2]);
    if (j->block == 1) {
        ks_compare_run(check, KS_FFT_OUTPUT, index_of(p, p->output, members.first, at), 1,
                       count * parts, expected);
        return;
    }
    read_checksums(check, j, p->output, members, at, count, got);
    for (int64_t i = 0; i < count * parts; i++)
        if (!ks_checksum_clears(&check->comparisons[KS_FFT_OUTPUT], got[i], expected[i]))
            *j->suspect = true;
}

static void compare_run(ks_check *check, const job *j, ks_range members, const int64_t start[3],
                        int64_t count, double complex *points)
{
    const plan *p = j->plan;
    int64_t step = p->rounds > 1 && p->first == 2 ? 1 : count;
    for (int64_t done = 0; done < count; done += step) {
        int64_t at[3] = {start[0], start[1], start[2] + done};
        at[p->first] = at[p->first] * p->rounds + j->round;
        if (at[2] < p->output.last)
            compare_stored(check, j, members, at, ks_min(step, p->output.last - at[2]),
                           points + done);
    }
}

static int64_t points_of(const job *j)
{
    return ks_divide_up(j->members.count, j->block) * j->plan->points;
}

static void visit_piece(ks_check *check, const void *context, int64_t piece, void *memory)
{
    const job *j = context;
    const int64_t *lengths = j->plan->lengths;
    ks_range mine = ks_piece(points_of(j), PIECE, piece);
    for (int64_t point = mine.first, count, end = point + mine.count; point < end; point += count) {
        int64_t line = point / lengths[2];
        int64_t at[3] = {line / lengths[1] % lengths[0], line % lengths[1], point % lengths[2]};
        ks_range members = ks_piece(j->members.count, j->block, point / j->plan->points);
        members.first += j->members.first;
        count = ks_min(RUN, ks_min(end - point, lengths[2] - at[2]));
        j->visit(check, j, members, at, count, j->points + point);
    }
}

static void visit_all(ks_check *check, const job *j)
{
    ks_check_pieces(check,
                    (ks_pieces){ks_divide_up(points_of(j), PIECE),
                                4.0 * j->members.count * j->plan->points, 0, j, visit_piece});
}

/* Whether the checksums clear these members. Without checksums, it compares them. */
static bool check_members(ks_check *check, const plan *p, ks_range members, int64_t block,
                          double complex *memory)
{
    _Atomic bool suspect = false;
    for (int64_t round = 0; round < p->rounds && !suspect; round++) {
        job j = {p, members, block, round, memory, &suspect, load_run};
        visit_all(check, &j);
        ks_signals s = {memory, memory + p->signals_per_piece * p->room, points_of(&j), 1};
        for (int axis = 2; axis >= 0; s.inner *= p->lengths[axis--]) {
            s.outer /= p->lengths[axis];
            ks_dft_apply(check, p->dfts[axis], &s);
        }
        j.points = s.points;
        j.visit = compare_run;
        visit_all(check, &j);
    }
    return !suspect;
}

static void check_piece(ks_check *check, const void *context, int64_t piece, void *memory)
{
    const plan *p = context;
    ks_range mine = ks_piece(p->shape.batch, p->signals_per_piece * p->block, piece);
    if (p->block > 1 && check_members(check, p, mine, p->block, memory)) {
        check->comparisons[KS_FFT_OUTPUT].checked +=
            mine.count * check->work->operands[KS_FFT_OUTPUT]->strides[0];
        return;
    }
    for (int64_t part = 0; part * p->signals_per_piece < mine.count; part++) {
        ks_range members = ks_piece(mine.count, p->signals_per_piece, part);
        members.first += mine.first;
        check_members(check, p, members, 1, memory);
    }
}

static side side_of(const ks_check *check, int operand)
{
    const ks_operand *shape = check->work->operands[operand];
    return (side){operand, 1 + shape->is_complex, shape->dims[shape->axes - 1 - shape->is_complex]};
}

/* Returns the bytes of both arrays of a signal. */
static int64_t decimate(plan *p, int64_t rounds)
{
    p->rounds = rounds;
    memcpy(p->lengths, p->extents, sizeof p->lengths);
    p->lengths[p->first] /= rounds;
    p->room = p->points = p->shape.points / rounds;
    for (int axis = 0; axis < 3; axis++) {
        int64_t room = p->points / p->lengths[axis] * ks_dft_room(p->lengths[axis]);
        p->room = room > p->room ? room : p->room;
    }
    return 2 * p->room * (int64_t)sizeof(double complex);
}

/* Bluestein's tables can be as large as the arrays, which therefore get a third of what is left. */
static int64_t fit_memory(plan *p, int64_t bytes_left)
{
    for (int64_t rounds = 1; rounds <= ks_min(p->extents[p->first], KS_RUN); rounds++) {
        if (p->extents[p->first] % rounds)
            continue;
        int64_t bytes = decimate(p, rounds);
        if (bytes <= LEAST_BYTES || bytes <= bytes_left / 3)
            return bytes;
    }
    return 0;
}

/* Threads take pieces of their own where there are enough, and otherwise share each in turn. */
static ks_status run_plan(ks_check *check, plan *p, int64_t signal_bytes)
{
    double cost = TRANSFORM_COST * p->shape.batch * p->shape.points;
    p->block = ks_choose_block(check, p->shape.batch, 4 * cost);
    p->signals_per_piece = ks_divide_up(PIECE, p->points);
    int64_t pieces = ks_divide_up(p->shape.batch, p->signals_per_piece * p->block);
    int64_t bytes = p->signals_per_piece * signal_bytes;
    bool shared = pieces < check->threads || bytes > OWN_BYTES ||
                  (bytes > LEAST_BYTES && bytes * check->threads > check->host_bytes_left / 3);
    return ks_check_pieces(check, (ks_pieces){pieces, shared ? 0 : cost, bytes, p, check_piece});
}

ks_status ks_check_fft(ks_check *check)
{
    plan p = {ks_fft_shape_of(check->problem), .input = side_of(check, KS_FFT_INPUT),
              .output = side_of(check, KS_FFT_OUTPUT)};
    ks_fft_three_axes(check->problem, p.extents);
    while (p.first < 2 && p.extents[p.first] == 1)
        p.first++;
    int64_t signal_bytes = fit_memory(&p, check->host_bytes_left);
    bool ready = signal_bytes > 0 && ks_roots_init(&p.roots, p.extents[p.first]);
    for (int axis = 0; ready && axis < 3; axis++) {
        p.dfts[axis] = ks_dft_create(check, p.lengths[axis]);
        ready = p.dfts[axis];
    }
    ks_status status = ready ? run_plan(check, &p, signal_bytes)
                             : ks_fail(&check->why, KS_OOM, "no memory for the check");
    for (int axis = 0; axis < 3; axis++)
        ks_dft_destroy(p.dfts[axis]);
    ks_roots_clear(&p.roots);
    return status;
}
