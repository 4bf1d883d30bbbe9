#include "view/listing.h"

#include <stdio.h>

#include "view/section.h"

/* Whoever fixes the count at a few samples has asked for no interval. */
static gboolean is_unconverged(const KsResult *result)
{
    return ks_result_status(result) == KS_OK && !result->converged &&
           (result->spec.samples < 0 || !isnan(result->ci_low_s));
}

static void add_outcome(KsLayout *layout, const KsResult *result)
{
    double spread = fmax(result->ci_high_s - result->time_s, result->time_s - result->ci_low_s);
    ks_layout_add_time(layout, result->time_s);
    if (isnan(spread))
        ks_layout_add(layout, is_unconverged(result) ? "*" : "");
    else
        ks_layout_add_printf(layout, "%.1f%%%s", 100 * spread / result->time_s,
                             result->converged ? " " : "*");
    ks_layout_add_number(layout, result->gflops);
    ks_layout_add_number(layout, result->gbytes_s);
    ks_layout_add_number(layout, result->busbw_gbytes_s);
    ks_layout_add_number(layout, result->power_w);
    ks_layout_add(layout, result->status);
    ks_layout_add(layout, *result->message ? result->message
                          : ks_throttle_is_abnormal(result->throttle)
                              ? ks_intern_printf("throttled: %s", result->throttle)
                              : "");
}

void ks_listing_print(const GPtrArray *results)
{
    static const char *const numbers[] = {"time", "+/- ", "GFLOP/s", "GB/s", "bus GB/s", "W"};
    g_autoptr(GPtrArray) sections = ks_sections_split(results, TRUE);
    for (guint s = 0; s < sections->len; s++) {
        const GPtrArray *rows = sections->pdata[s];
        KsSection section;
        ks_section_begin(&section, &ks_result_schema, rows, NULL);
        for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
            ks_layout_add_column(section.layout, numbers[i], TRUE);
        ks_layout_add_column(section.layout, "status", FALSE);
        ks_layout_add_column(section.layout, "", FALSE);
        for (guint i = 0; i < rows->len; i++) {
            ks_section_add_keys(&section, rows->pdata[i]);
            add_outcome(section.layout, rows->pdata[i]);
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
