#include "view/listing.h"

#include <stdio.h>

#include "view/section.h"

gboolean ks_is_unconverged(const KsResult *result)
{
    return ks_result_status(result) == KS_OK && !result->converged &&
           (result->spec.samples < 0 || !isnan(result->ci_low_s));
}

double ks_spread(const KsResult *result)
{
    return fmax(result->ci_high_s / result->time_s - 1, 1 - result->ci_low_s / result->time_s);
}

void ks_layout_add_spread(KsLayout *layout, const KsResult *result)
{
    if (!result || isnan(ks_spread(result)))
        ks_layout_add(layout, result && ks_is_unconverged(result) ? "*" : "");
    else
        ks_layout_add_printf(layout, "%.1f%%%s", 100 * ks_spread(result),
                             result->converged ? " " : "*");
}

static void add_outcome(KsLayout *layout, const KsResult *result)
{
    ks_layout_add_time(layout, result->time_s);
    ks_layout_add_spread(layout, result);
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
    g_autoptr(GPtrArray) sections = ks_sections_split(results);
    KS_FOR_EACH (const GPtrArray, rows, sections) {
        KsSection section;
        ks_section_begin(&section, &ks_result_schema, rows, NULL);
        ks_layout_add_columns(section.layout, TRUE, "time", "+/- ", "GFLOP/s", "GB/s", "bus GB/s",
                              "W", NULL);
        ks_layout_add_columns(section.layout, FALSE, "status", "", NULL);
        KS_FOR_EACH (const KsResult, row, rows) {
            ks_section_add_keys(&section, row);
            add_outcome(section.layout, row);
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
    tally->unconverged += ks_is_unconverged(result);
}

KsTally ks_tally_of(const GPtrArray *results)
{
    KsTally tally = {0};
    KS_FOR_EACH (const KsResult, result, results)
        ks_tally_add(&tally, result);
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
