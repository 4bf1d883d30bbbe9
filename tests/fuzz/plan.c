#include "plan.h"

#include "filter/filter.h"
#include "keys/node.h"
#include "keys/text_file.h"
#include "model/fault.h"
#include "sweep/sweep.h"

#define SWEEP_PATH "sweep.yaml"
#define MAX_CASES 64

static const char *sweep_text, *shapes_text;

/* The linker takes this in place of the room's own. */
char *ks_text_file_read(const char *path, GError **error)
{
    const char *text = g_str_equal(path, SWEEP_PATH) ? sweep_text : shapes_text;
    if (g_utf8_validate(text, -1, NULL))
        return g_strdup(text);
    ks_refuse_at(error, (KsLocation){path}, "this is not UTF-8 text");
    return NULL;
}

void fuzz_plan(const char *sweep, const char *shapes, const char *const *assignments,
               const char *const *only)
{
    static const char *const present[] = {KS_HOST_BACKEND, NULL};
    static const char *const plugins[] = {KS_TEST_PLUGIN, NULL};
    static KsRegistry *registry;
    if (!registry)
        registry = ks_registry_new(KS_TEST_MODULE_DIR, plugins, NULL);
    g_assert_nonnull(registry);
    sweep_text = sweep;
    shapes_text = shapes;

    g_autoptr(GError) error = NULL;
    g_autoptr(KsSweep) read =
        ks_sweep_read(registry, sweep ? SWEEP_PATH : NULL, assignments, MAX_CASES, &error);
    g_autoptr(GPtrArray) cases = read ? ks_sweep_expand(read, present, &error) : NULL;
    if (cases) {
        g_assert_true(cases->len > 0 && cases->len <= MAX_CASES);
        if (ks_filter(cases, &ks_case_schema, registry, (char **)only, &error)) {
            g_assert_no_error(error);
            return;
        }
    }
    g_assert_error(error, KS_FAULT, KS_FAULT_INPUT);
}
