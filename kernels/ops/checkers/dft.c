/* A long transform is a few passes of short ones, arranged as Stockham's stages. A length with a
 * large prime factor becomes a convolution of another length (Bluestein). */
#include "ops/checkers/dft.h"

#include "ops/checkers/butterflies.h"
#include "ops/checkers/pieces.h"
#include "ops/roots.h"
#include "ops/vector.h"

#define MAX_PASSES 16
#define PIECE 16384     /* points */
#define POINT_COST 16.0 /* of a pass, in scalars that are read */

struct ks_dft {
    int64_t length, room;
    ks_roots roots; /* of the order `room` */
    int passes;
    int64_t factors[MAX_PASSES];
    double complex *short_roots[MAX_PASSES];
    double complex *chirp, *filter; /* Bluestein's, or NULL; the filter is a spectrum */
};

static bool is_smooth(int64_t length)
{
    for (int64_t factor = 2; factor <= KS_MAX_RADIX; factor++)
        while (length % factor == 0)
            length /= factor;
    return length == 1;
}

int64_t ks_dft_room(int64_t length)
{
    if (is_smooth(length))
        return length;
    int64_t room = 8;
    while (room < 2 * length)
        room *= 2;
    return room / 8 * 5 >= 2 * length   ? room / 8 * 5
           : room / 4 * 3 >= 2 * length ? room / 4 * 3
                                        : room;
}

/* ---- Passes -------------------------------------------------------------------------------- */

/* From outer x radix x groups x span to outer x groups x radix x span. */
typedef struct pass {
    const ks_dft *dft;
    const double complex *from, *roots;
    double complex *to;
    int64_t radix, groups, span, lines, lines_per_piece;
    int64_t root_step; /* the twiddle of group 1 and output 1 is this power */
} pass;

/* Up to KS_LANES lines from `first` on. */
KS_VECTORISED static void transform_lines(const pass *p, int64_t first, int64_t count)
{
    ks_points points[KS_MAX_SHORT], spare[KS_MAX_SHORT];
    const double complex *from[KS_LANES];
    double complex *to[KS_LANES];
    int64_t powers[KS_LANES], apart = p->groups * p->span;
    for (int lane = 0; lane < KS_LANES; lane++) {
        int64_t line = first + ks_min(lane, count - 1), outer = line / apart, within = line % apart;
        int64_t group = within / p->span;
        from[lane] = p->from + outer * p->radix * apart + within;
        to[lane] = p->to + (outer * p->groups + group) * p->radix * p->span + within % p->span;
        powers[lane] = group * p->root_step;
    }
    for (int64_t i = 0; i < p->radix; i++) {
        double complex a = from[0][i * apart], b = from[1][i * apart];
        double complex c = from[2][i * apart], d = from[3][i * apart];
        points[i] = (ks_points){{creal(a), creal(b), creal(c), creal(d)},
                                {cimag(a), cimag(b), cimag(c), cimag(d)}};
    }
    const ks_points *done = ks_transform_short(p->radix, p->roots, points, spare);
    for (int64_t i = 0; i < p->radix; i++) {
        for (int lane = 0; lane < KS_LANES; lane++) {
            double complex z = ks_complex(done[i].real[lane], done[i].imaginary[lane]);
            to[lane][i * p->span] =
                p->groups > 1 ? ks_multiply(z, ks_root(&p->dft->roots, i * powers[lane])) : z;
        }
    }
}

static void run_pass(ks_check *check, const void *context, int64_t piece, void *memory)
{
    const pass *p = context;
    ks_range mine = ks_piece(p->lines, p->lines_per_piece, piece);
    for (int64_t done = 0; done < mine.count; done += KS_LANES)
        transform_lines(p, mine.first + done, ks_min(KS_LANES, mine.count - done));
}

static void swap_arrays(ks_signals *s)
{
    double complex *written = s->spare;
    s->spare = s->points;
    s->points = written;
}

/* The last pass leaves each line where it was, and so needs no second array. */
static void run_passes(ks_check *check, const ks_dft *dft, ks_signals *s)
{
    int64_t points = s->outer * dft->room * s->inner;
    for (int64_t i = 0, done = 1; i < dft->passes; done *= dft->factors[i++]) {
        int64_t radix = dft->factors[i], groups = dft->room / done / radix;
        pass p = {.dft = dft,
                  .from = s->points,
                  .roots = dft->short_roots[i],
                  .to = groups > 1 ? s->spare : s->points,
                  .radix = radix,
                  .groups = groups,
                  .span = done * s->inner,
                  .lines = points / radix,
                  .lines_per_piece = PIECE / radix / KS_LANES * KS_LANES,
                  .root_step = done};
        ks_check_pieces(check, (ks_pieces){ks_divide_up(p.lines, p.lines_per_piece),
                                           POINT_COST * points, 0, &p, run_pass});
        if (groups > 1)
            swap_arrays(s);
    }
}

/* ---- Bluestein's algorithm ----------------------------------------------------------------- */

/* Each line times `factors`, cut or padded with zeros to a new length. */
typedef struct scaling {
    const ks_signals *signals;
    const double complex *factors;
    int64_t old_length, new_length;
    bool conjugating; /* the points first; a forward transform between two of these is an inverse */
} scaling;

static void scale_piece(ks_check *check, const void *context, int64_t piece, void *memory)
{
    const scaling *c = context;
    const ks_signals *s = c->signals;
    int64_t line_points = c->new_length * s->inner;
    ks_range mine = ks_piece(s->outer * line_points, PIECE, piece);
    int64_t outer = mine.first / line_points, at = mine.first % line_points / s->inner;
    for (int64_t i = mine.first, inner = i % s->inner; i < mine.first + mine.count; i++) {
        if (at < c->old_length) {
            double complex z = s->points[(outer * c->old_length + at) * s->inner + inner];
            s->spare[i] = ks_multiply(c->conjugating ? conj(z) : z, c->factors[at]);
        } else {
            s->spare[i] = 0;
        }
        if (++inner < s->inner)
            continue;
        inner = 0;
        at = at + 1 < c->new_length ? at + 1 : 0;
        outer += at == 0;
    }
}

static void scale(ks_check *check, ks_signals *s, scaling c)
{
    int64_t points = s->outer * c.new_length * s->inner;
    c.signals = s;
    ks_check_pieces(check,
                    (ks_pieces){ks_divide_up(points, PIECE), 4.0 * points, 0, &c, scale_piece});
    swap_arrays(s);
}

void ks_dft_apply(ks_check *check, const ks_dft *dft, ks_signals *signals)
{
    if (!dft->chirp) {
        run_passes(check, dft, signals);
        return;
    }
    scale(check, signals, (scaling){NULL, dft->chirp, dft->length, dft->room});
    run_passes(check, dft, signals);
    scale(check, signals, (scaling){NULL, dft->filter, dft->room, dft->room, true});
    run_passes(check, dft, signals);
    scale(check, signals, (scaling){NULL, dft->chirp, dft->room, dft->length, true});
}

/* The filter is kept conjugated, and divided by the length of the inverse transform. */
static bool make_filter(ks_check *check, ks_dft *dft)
{
    ks_roots roots;
    ks_signals s = {calloc(dft->room, sizeof *s.points), malloc(dft->room * sizeof *s.spare), 1, 1};
    dft->chirp = malloc(dft->length * sizeof *dft->chirp);
    bool made = ks_roots_init(&roots, 2 * dft->length) && s.points && s.spare && dft->chirp;
    for (int64_t i = 0, square = 0; made && i < dft->length; i++) {
        dft->chirp[i] = ks_root(&roots, square);
        s.points[i] = s.points[i ? dft->room - i : 0] = dft->chirp[i] / (double)dft->room;
        square += 2 * i + 1 - (square + 2 * i + 1 >= roots.order ? roots.order : 0);
    }
    if (made)
        run_passes(check, dft, &s);
    dft->filter = s.points;
    free(s.spare);
    ks_roots_clear(&roots);
    return made;
}

/* ---- Plans --------------------------------------------------------------------------------- */

static bool plan_passes(ks_dft *dft)
{
    for (int64_t rest = dft->room; rest > 1;) {
        int64_t factor = 1;
        for (int64_t larger = 2; larger <= ks_min(rest, KS_MAX_SHORT); larger++)
            factor = rest % larger ? factor : larger;
        double complex *roots = malloc(factor * sizeof *roots);
        if (!roots)
            return false;
        for (int64_t i = 0; i < factor; i++)
            roots[i] = ks_exact_root(i, factor);
        dft->factors[dft->passes] = factor;
        dft->short_roots[dft->passes++] = roots;
        rest /= factor;
    }
    return true;
}

ks_dft *ks_dft_create(ks_check *check, int64_t length)
{
    ks_dft *dft = calloc(1, sizeof *dft);
    if (!dft)
        return NULL;
    dft->length = length;
    dft->room = ks_dft_room(length);
    if (ks_roots_init(&dft->roots, dft->room) && plan_passes(dft) &&
        (dft->room == length || make_filter(check, dft)))
        return dft;
    ks_dft_destroy(dft);
    return NULL;
}

void ks_dft_destroy(ks_dft *dft)
{
    if (!dft)
        return;
    for (int i = 0; i < dft->passes; i++)
        free(dft->short_roots[i]);
    ks_roots_clear(&dft->roots);
    free(dft->chirp);
    free(dft->filter);
    free(dft);
}
