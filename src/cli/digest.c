#include "cli/digest.h"

#include <stdio.h>

#include "cli/section.h"

/* Whoever fixes the count at a few samples has asked for no interval. */
static gboolean is_unconverged(const KsResult *result)
{
    return ks_result_status(result) == KS_OK && !result->converged &&
           (result->spec.samples < 0 || !isnan(result->ci_low_s));
}

static void add_outcome(KsGrid *grid, const KsResult *result)
{
    double spread = fmax(result->ci_high_s - result->median_s, result->median_s - result->ci_low_s);
    ks_grid_add_time(grid, result->median_s);
    if (isnan(spread))
        ks_grid_add(grid, is_unconverged(result) ? "*" : "");
    else
        ks_grid_add_printf(grid, "%.1f%%%s", 100 * spread / result->median_s,
                           result->converged ? " " : "*");
    ks_grid_add_number(grid, result->gflops);
    ks_grid_add_number(grid, result->gbytes_s);
    ks_grid_add_number(grid, result->busbw_gbytes_s);
    ks_grid_add_number(grid, result->power_w);
    ks_grid_add(grid, result->status);
    ks_grid_add(grid, *result->message         ? result->message
                      : result->throttled == 1 ? "throttled"
                                               : "");
}

void ks_digest_print(const GPtrArray *results)
{
    static const char *const numbers[] = {"median", "+/- ", "GFLOP/s", "GB/s", "bus GB/s", "W"};
    g_autoptr(GPtrArray) sections = ks_sections_split(results, TRUE);
    for (guint s = 0; s < sections->len; s++) {
        const GPtrArray *rows = sections->pdata[s];
        KsSection section;
        ks_section_begin(&section, &ks_result_schema, rows);
        for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
            ks_grid_add_column(section.grid, numbers[i], TRUE);
        ks_grid_add_column(section.grid, "status", FALSE);
        ks_grid_add_column(section.grid, "", FALSE);
        for (guint i = 0; i < rows->len; i++) {
            ks_section_add_keys(&section, rows->pdata[i]);
            add_outcome(section.grid, rows->pdata[i]);
        }
        ks_section_end(&section);
    }
}

void ks_tally_add(KsTally *tally, const KsResult *result)
{
    ks_status status = ks_result_status(result);
    tally->ok += status == KS_OK;
    tally->skipped += ks_status_is_skip(status);
    tally->failed += ks_status_is_failure(status);
    tally->unconverged += is_unconverged(result);
}

KsTally ks_tally_of(const GPtrArray *results)
{
    KsTally tally = {0};
    for (guint i = 0; i < results->len; i++)
        ks_tally_add(&tally, results->pdata[i]);
    return tally;
}

void ks_tally_print(const KsTally *tally)
{
    printf("%" G_GINT64_FORMAT " ok, %" G_GINT64_FORMAT " skipped, %" G_GINT64_FORMAT " failed",
           tally->ok, tally->skipped, tally->failed);
    if (tally->unconverged > 0)
        printf("; %" G_GINT64_FORMAT " did not reach the precision asked for (*)",
               tally->unconverged);
    putchar('\n');
}
