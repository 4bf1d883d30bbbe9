#include "cli/commands.h"
#include "executor/probe.h"
#include "model/sets.h"
#include "run/estimate.h"
#include "run/run_sweep.h"
#include "view/export.h"
#include "view/say.h"
#include "view/section.h"

static GPtrArray *backends_here(const KsRegistry *registry, KsGpuSearch gpu_search)
{
    g_autoptr(GPtrArray) devices = g_ptr_array_new_with_free_func(g_free);
    g_hash_table_unref(ks_probe_all(registry, gpu_search, devices, NULL, NULL));
    GPtrArray *names = g_ptr_array_new();
    g_ptr_array_add(names, KS_HOST_BACKEND);
    KS_FOR_EACH (const KsDevice, device, devices)
        ks_names_add(names, device->backend);
    return names;
}

static void print_cases(const GPtrArray *cases)
{
    g_autoptr(GPtrArray) sections = ks_sections_split(cases);
    KS_FOR_EACH (const GPtrArray, rows, sections) {
        KsSection section;
        ks_section_begin(&section, &ks_case_schema, rows, NULL);
        ks_layout_add_columns(section.layout, FALSE, "case_id", NULL);
        KS_FOR_EACH (const KsCase, spec, rows) {
            ks_section_add_keys(&section, spec);
            ks_layout_add(section.layout, spec->case_id);
        }
        ks_section_end(&section);
    }
    if (cases->len > 0)
        printf("Estimated time on one device: %s\n", ks_estimate_text(cases));
    printf("%u case%s\n", cases->len, cases->len == 1 ? "" : "s");
}

static void export_cases(KsFormat format, const GPtrArray *cases)
{
    g_autoptr(GArray) columns = ks_columns_new(&ks_case_schema);
    g_autoptr(GHashTable) ops = g_hash_table_new(g_str_hash, g_str_equal);
    KS_FOR_EACH (const KsCase, spec, cases)
        if (g_hash_table_add(ops, (char *)spec->op))
            ks_columns_add_params_of(columns, spec);
    ks_export(format, columns, cases);
}

gboolean ks_command_plan(const KsOptions *options, GError **error)
{
    g_autoptr(KsSweep) sweep = ks_options_read_sweep(options, error);
    if (!sweep)
        return FALSE;
    GPtrArray *present = backends_here(options->request.registry, ks_sweep_info(sweep)->gpu_search);
    g_autoptr(GPtrArray) cases = ks_select_cases(sweep, &options->request, present, error);
    if (!cases)
        return FALSE;
    if (options->request.only && cases->len == 0)
        ks_say("warning: --only matches nothing");
    if (options->format.integer == KS_FORMAT_TABLE)
        print_cases(cases);
    else
        export_cases(options->format.integer, cases);
    return TRUE;
}
