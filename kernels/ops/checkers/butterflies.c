/* Stockham's algorithm: each stage reads one array and writes the other, and the order comes out
 * natural. A stage has `groups` twiddles, each for `span` butterflies. */
#include "ops/checkers/butterflies.h"

#include "ops/vector.h"

typedef struct stage {
    int64_t radix, groups, span;
    const double complex *roots;
    const ks_points *from;
    ks_points *to;
} stage;

KS_ALWAYS_INLINE void store_turned(ks_points *to, const ks_points *z, double complex root)
{
    *to = (ks_points){z->real * creal(root) - z->imaginary * cimag(root),
                      z->real * cimag(root) + z->imaginary * creal(root)};
}

KS_ALWAYS_INLINE void butterfly_of_four(const stage *s, int64_t group, int64_t at)
{
    int64_t apart = s->groups * s->span, power = group * s->span;
    const ks_points *a = s->from + power + at, *b = a + apart, *c = b + apart, *d = c + apart;
    ks_points even = {a->real + c->real, a->imaginary + c->imaginary};
    ks_points odd = {b->real + d->real, b->imaginary + d->imaginary};
    ks_points rest = {a->real - c->real, a->imaginary - c->imaginary};
    ks_points turned = {b->imaginary - d->imaginary, d->real - b->real};
    ks_points *to = s->to + 4 * power + at;
    to[0] = (ks_points){even.real + odd.real, even.imaginary + odd.imaginary};
    store_turned(to + s->span,
                 &(ks_points){rest.real + turned.real, rest.imaginary + turned.imaginary},
                 s->roots[power]);
    store_turned(to + 2 * s->span,
                 &(ks_points){even.real - odd.real, even.imaginary - odd.imaginary},
                 s->roots[2 * power]);
    store_turned(to + 3 * s->span,
                 &(ks_points){rest.real - turned.real, rest.imaginary - turned.imaginary},
                 s->roots[3 * power]);
}

/* Outputs k and radix - k have the same cosines, and opposite sines. */
KS_ALWAYS_INLINE void butterfly(const stage *s, int64_t radix, int64_t group, int64_t at)
{
    int64_t apart = s->groups * s->span, power = group * s->span;
    const ks_points *from = s->from + power + at;
    ks_points *to = s->to + radix * power + at;
#pragma GCC unroll 3
    for (int64_t k = 0; 2 * k <= radix; k++) {
        ks_points cosines = from[0], sines = {0};
#pragma GCC unroll 4
        for (int64_t t = 1, turns = k; t < radix; t++, turns += turns + k < radix ? k : k - radix) {
            double complex root = s->roots[turns * apart];
            cosines.real += from[t * apart].real * creal(root);
            cosines.imaginary += from[t * apart].imaginary * creal(root);
            sines.real -= from[t * apart].imaginary * cimag(root);
            sines.imaginary += from[t * apart].real * cimag(root);
        }
        store_turned(to + k * s->span,
                     &(ks_points){cosines.real + sines.real, cosines.imaginary + sines.imaginary},
                     s->roots[k * power]);
        if (k > 0 && 2 * k < radix)
            store_turned(
                to + (radix - k) * s->span,
                &(ks_points){cosines.real - sines.real, cosines.imaginary - sines.imaginary},
                s->roots[(radix - k) * power]);
    }
}

KS_VECTORISED static void run_stage(stage s)
{
    for (int64_t group = 0; group < s.groups; group++) {
        for (int64_t at = 0; at < s.span; at++) {
            if (s.radix == 4)
                butterfly_of_four(&s, group, at);
            else if (s.radix == 2)
                butterfly(&s, 2, group, at);
            else if (s.radix == 3)
                butterfly(&s, 3, group, at);
            else if (s.radix == 5)
                butterfly(&s, 5, group, at);
            else
                butterfly(&s, s.radix, group, at);
        }
    }
}

int64_t ks_least_factor(int64_t number)
{
    for (int64_t factor = 2; factor * factor <= number; factor++)
        if (number % factor == 0)
            return factor;
    return number;
}

ks_points *ks_transform_short(int64_t length, const double complex *roots, ks_points *points,
                              ks_points *spare)
{
    for (int64_t span = 1; span < length;) {
        int64_t rest = length / span, radix = rest % 4 ? ks_least_factor(rest) : 4;
        run_stage((stage){radix, rest / radix, span, roots, points, spare});
        ks_points *done = spare;
        spare = points;
        points = done;
        span *= radix;
    }
    return points;
}
