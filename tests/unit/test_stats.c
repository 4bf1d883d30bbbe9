#include <math.h>

#include "measure/stats.h"

#define TRIALS 1000
#define BUDGET 1000 /* samples, before the time is spent */

typedef double (*Draw)(GRand *rand, int index);

static double normal(GRand *rand)
{
    return sqrt(-2 * log(1 - g_rand_double(rand))) * cos(2 * G_PI * g_rand_double(rand));
}

static double skewed(GRand *rand, int index)
{
    return exp(0.05 * normal(rand));
}

static double quiet_with_outliers(GRand *rand, int index)
{
    return (1 + 0.002 * normal(rand)) * (g_rand_double(rand) < 0.03 ? 10 : 1);
}

static double two_humped(GRand *rand, int index)
{
    return (g_rand_boolean(rand) ? 0.9 : 1.1) + 0.001 * normal(rand);
}

static double drifting(GRand *rand, int index)
{
    return 1 + 0.003 * index + 0.002 * normal(rand);
}

/* Wanders by 3%, slowly: neighbours look alike, so many samples say little. */
static double wandering(GRand *rand, int index)
{
    static double level;
    level = index == 0 ? normal(rand) : 0.97 * level + sqrt(1 - 0.97 * 0.97) * normal(rand);
    return 1 + 0.03 * level + 0.02 * normal(rand);
}

typedef struct {
    int converged, covered, stopped_early;
    double mean_count;
} Outcome;

/* Samples as the harness does, to a precision of 1%. Each draw's true median is 1. */
static Outcome simulate(Draw draw)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    Outcome outcome = {0};
    for (int trial = 0; trial < TRIALS; trial++) {
        double samples[BUDGET];
        KsSummary summary;
        int count = 0;
        do {
            for (int look = MIN(ks_next_look(count), BUDGET); count < look; count++)
                samples[count] = draw(rand, count);
            summary = ks_summarise(samples, count);
        } while (count < BUDGET && !ks_summary_may_stop(&summary, 0.01));
        outcome.converged += ks_summary_converged(&summary, 0.01);
        outcome.covered += summary.low <= 1 && 1 <= summary.high;
        outcome.stopped_early += count < BUDGET;
        outcome.mean_count += (double)count / TRIALS;
    }
    g_test_message("converged %d, covered %d, %.0f samples", outcome.converged, outcome.covered,
                   outcome.mean_count);
    return outcome;
}

static void test_known_values(void)
{
    const double samples[] = {7, 1, 9, 3, 5, 2, 8, 10, 4, 6};
    KsSummary summary = ks_summarise(samples, 10);
    g_assert_cmpfloat(summary.median, ==, 5.5);
    g_assert_cmpfloat_with_epsilon(summary.stddev, 3.02765035, 1e-8);
    g_assert_cmpfloat(summary.low, ==, 2); /* P(X <= 1) is 1.07% for ten tosses */
    g_assert_cmpfloat(summary.high, ==, 9);
    g_assert_cmpfloat(ks_summarise(samples, 6).low, ==, 1);
    g_assert_true(isnan(ks_summarise(samples, 5).low));
    g_assert_cmpfloat(ks_summarise(samples, 1).median, ==, 7);
}

static void test_interval_holds_despite_stopping_on_it(void)
{
    Outcome outcome = simulate(skewed);
    g_assert_cmpint(outcome.covered, >=, 0.94 * TRIALS);
    g_assert_cmpint(outcome.converged, >=, 0.99 * TRIALS);
}

static void test_outliers_do_not_prolong_a_quiet_series(void)
{
    g_assert_cmpfloat(simulate(quiet_with_outliers).mean_count, <, 16);
}

static void test_two_equal_humps_rarely_converge(void)
{
    g_assert_cmpint(simulate(two_humped).converged, <, 0.08 * TRIALS);
}

static void test_drift_does_not_converge(void)
{
    g_assert_cmpint(simulate(drifting).converged, <, 0.01 * TRIALS);
}

static void test_wandering_widens_the_interval(void)
{
    g_assert_cmpint(simulate(wandering).covered, >=, 0.85 * TRIALS);
}

/* Two seconds of samples about a mean of 1, with a swing of `height` in each last quarter. */
static void fill_swinging(double *samples, int count, double height, double noise, GRand *rand)
{
    int phase = g_rand_int_range(rand, 0, count);
    for (int i = 0; i < count; i++)
        samples[i] = 1 + height * ((i + phase) % (count / 2) < count / 8 ? 0.75 : -0.25) +
                     noise * g_rand_double_range(rand, -1, 1);
}

static void test_the_margin_of_a_mean_covers_noise_and_sees_past_the_swing(void)
{
    enum { COUNT = 200 };
    g_autoptr(GRand) rand = g_rand_new_with_seed(11);
    double samples[COUNT];
    int covered = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        fill_swinging(samples, COUNT, 0.17, 0.02, rand);
        double margin = ks_margin_of_mean(samples, COUNT, 2);
        covered += fabs(ks_summarise(samples, COUNT).mean - 1) <= margin;
        g_assert_cmpfloat(margin, <, 0.01);
    }
    g_test_message("covered %d of %d", covered, TRIALS);
    g_assert_cmpint(covered, >=, 0.94 * TRIALS);
    for (int i = 0; i < COUNT; i++)
        samples[i] += 0.05 * i / COUNT;
    g_assert_cmpfloat(ks_margin_of_mean(samples, COUNT, 2), >, 0.01);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/stats/known-values", test_known_values);
    g_test_add_func("/stats/coverage", test_interval_holds_despite_stopping_on_it);
    g_test_add_func("/stats/outliers", test_outliers_do_not_prolong_a_quiet_series);
    g_test_add_func("/stats/two-humps", test_two_equal_humps_rarely_converge);
    g_test_add_func("/stats/drift", test_drift_does_not_converge);
    g_test_add_func("/stats/wandering", test_wandering_widens_the_interval);
    g_test_add_func("/stats/margin-of-mean",
                    test_the_margin_of_a_mean_covers_noise_and_sees_past_the_swing);
    return g_test_run();
}
