#include "store/config_changes.h"

#define MAX_VALUES_NAMED 4

/* What was seen of each subject, such as "the driver of NVIDIA H100". All texts are interned. */
typedef struct {
    GPtrArray *subjects;
    GHashTable *values;   /* a GPtrArray for each subject */
    GHashTable *examined; /* runs and devices */
    int runs;
} Seen;

static void note(Seen *seen, const char *subject, const char *value)
{
    GPtrArray *values = g_hash_table_lookup(seen->values, subject);
    if (!values) {
        g_ptr_array_add(seen->subjects, (char *)subject);
        g_hash_table_insert(seen->values, (char *)subject, values = g_ptr_array_new());
    }
    value = ks_intern(value);
    if (values->len < MAX_VALUES_NAMED && !g_ptr_array_find(values, value, NULL))
        g_ptr_array_add(values, (char *)value);
}

static void examine_device(Seen *seen, const KsDevice *device)
{
    if (!g_hash_table_add(seen->examined, (KsDevice *)device))
        return;
    if (*device->driver)
        note(seen, ks_intern_printf("the driver of %s", device->model), device->driver);
    if (!isnan(device->power_limit_w))
        note(seen, ks_intern_printf("the power limit of %s", device->model),
             ks_intern_printf("%.0f W", device->power_limit_w));
}

static void examine_run(Seen *seen, const KsRun *run)
{
    if (!g_hash_table_add(seen->examined, (KsRun *)run))
        return;
    seen->runs++;
    note(seen, ks_intern("the method of measuring"), ks_intern_printf("%d", (int)run->method));
    g_autofree char *variables = g_strjoin(" ", run->environment, run->environment_names, NULL);
    note(seen, ks_intern("the libraries' environment"),
         *g_strstrip(variables) ? variables : "none");
    /* A file of an earlier release may hold several builds. A shapes file only gives cases. */
    g_auto(GStrv) lines = g_strsplit(run->hashes, "\n", -1);
    for (char **line = lines; *line; line++) {
        const char *name = strrchr(*line, '/');
        if (name && (strstr(name, ".so") || g_str_has_suffix(name, ".py")))
            note(seen, ks_intern_printf("the build of plugin %s", name + 1),
                 ks_intern_printf("%.12s", *line));
    }
}

static void examine_rows(Seen *seen, const KsContents *contents)
{
    const KsResult *previous = NULL;
    for (guint i = 0; i < contents->results->len; i++) {
        const KsResult *row = contents->results->pdata[i];
        if (!row || ks_result_status(row) != KS_OK)
            continue;
        if (row->run >= 0)
            examine_run(seen, contents->runs->pdata[row->run]);
        if (row->device >= 0)
            examine_device(seen, contents->devices->pdata[row->device]);
        if (*row->library && !(previous && previous->library == row->library))
            note(seen,
                 ks_intern_printf("the library of %s by %s on %s", row->spec.op, row->spec.impl,
                                  row->spec.backend),
                 row->library);
        previous = row;
    }
}

GPtrArray *ks_config_changes(const KsContents *contents, const KsRun *run, const GPtrArray *devices)
{
    g_autoptr(GPtrArray) subjects = g_ptr_array_new();
    g_autoptr(GHashTable) examined = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) values =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    Seen seen = {subjects, values, examined};
    examine_rows(&seen, contents);
    if (run)
        examine_run(&seen, run);
    for (guint i = 0; devices && i < devices->len; i++)
        examine_device(&seen, devices->pdata[i]);

    GPtrArray *warnings = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; seen.runs > 1 && i < subjects->len; i++) {
        GPtrArray *different = g_hash_table_lookup(values, subjects->pdata[i]);
        if (different->len < 2)
            continue;
        g_ptr_array_add(different, NULL);
        g_autofree char *list = g_strjoinv(" against ", (char **)different->pdata);
        g_ptr_array_add(warnings, g_strdup_printf("the results mix launches that differ in %s: %s",
                                                  (const char *)subjects->pdata[i], list));
    }
    return warnings;
}
