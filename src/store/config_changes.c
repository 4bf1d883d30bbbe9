#include "store/config_changes.h"

#include "model/sets.h"

#define MIX "the results mix launches that differ in "

typedef struct {
    GHashTable *first;    /* the value of each subject, such as "the driver of NVIDIA H100" */
    GHashTable *examined; /* runs and devices */
    GPtrArray *warnings;
    const KsRun *first_run;
    int runs;
} Seen;

static void note(Seen *seen, const char *subject, const char *value)
{
    const char *first = g_hash_table_lookup(seen->first, subject);
    if (!first)
        g_hash_table_insert(seen->first, (char *)subject, (char *)ks_intern(value));
    else if (!g_str_equal(first, value))
        ks_set_add(seen->warnings,
                   ks_intern_printf(MIX "%s: %s against %s", subject, first, value));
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

static char **variables_of(const KsRun *run)
{
    g_autofree char *words = g_strjoin(" ", run->environment, run->environment_names, NULL);
    return ks_words_split(words);
}

/* Never their values: an earlier release stored those of any variable, be it a password. */
static void name_differences(GPtrArray *names, const KsRun *one, const KsRun *other)
{
    g_auto(GStrv) own = variables_of(one), others = variables_of(other);
    for (char **word = own; *word; word++)
        if (!g_strv_contains((const char **)others, *word))
            ks_set_add(names, ks_intern_printf("%.*s", (int)strcspn(*word, "="), *word));
}

static void examine_run(Seen *seen, const KsRun *run)
{
    if (!g_hash_table_add(seen->examined, (KsRun *)run))
        return;
    if (seen->runs++ == 0)
        seen->first_run = run;
    note(seen, "the method of measuring", ks_intern_printf("%d", (int)run->method));
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    name_differences(names, seen->first_run, run);
    name_differences(names, run, seen->first_run);
    if (names->len > 0)
        ks_set_add(seen->warnings, ks_intern_printf(MIX "the libraries' environment: %s",
                                                    ks_join_names(names, " and ")));
}

static void examine_rows(Seen *seen, const KsContents *contents)
{
    const KsResult *previous = NULL;
    KS_FOR_EACH (const KsResult, row, contents->results) {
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
    g_autoptr(GHashTable) first = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) examined = g_hash_table_new(NULL, NULL);
    Seen seen = {first, examined, g_ptr_array_new()};
    examine_rows(&seen, contents);
    if (run)
        examine_run(&seen, run);
    for (guint i = 0; devices && i < devices->len; i++)
        examine_device(&seen, devices->pdata[i]);
    if (seen.runs < 2)
        g_ptr_array_set_size(seen.warnings, 0);
    return seen.warnings;
}
