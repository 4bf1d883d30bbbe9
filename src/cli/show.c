#include "cli/commands.h"
#include "filter/filter.h"
#include "store/config_changes.h"
#include "store/h5.h"
#include "store/store.h"
#include "view/export.h"
#include "view/listing.h"
#include "view/ratios.h"
#include "view/say.h"

static gboolean read_results(const char *path, KsContents *contents, GError **error)
{
    if (!ks_store_has_journal(path))
        return ks_h5_read(path, contents, error);
    g_autofree char *advice = g_strdup_printf("its run is still going, or was killed; if killed, "
                                              "`ksweep recover %s` publishes the journal",
                                              path);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return ks_refuse(error, "%s is not written yet: %s", path, advice);
    ks_say("warning: %s lacks the latest results: %s", path, advice);
    return ks_h5_read(path, contents, error);
}

gboolean ks_command_show(const KsOptions *options, GError **error)
{
    g_autoptr(KsContents) contents = ks_contents_new();
    GPtrArray *results = contents->results;
    if (options->request.baseline && !options->request.by)
        return ks_refuse(error, "--baseline needs --by, the column that it is a value of");
    if (!read_results(options->request.words[0], contents, error))
        return FALSE;
    g_autoptr(GPtrArray) changes = ks_config_changes(contents, NULL, NULL);
    ks_say_warnings(changes);
    if (!ks_filter(results, &ks_result_schema, options->request.registry, options->request.only,
                   error))
        return FALSE;
    if (options->request.only && results->len == 0)
        ks_say("warning: --only matches nothing");
    KsFormat format = options->format.integer;
    if (options->request.by) {
        if (!ks_ratios_print(results, contents->columns, options->request.registry, format,
                             options->request.by, options->request.baseline, error))
            return FALSE;
    } else if (format == KS_FORMAT_TABLE) {
        ks_listing_print(results);
    } else {
        ks_export(format, contents->columns, results);
    }
    KsTally tally = ks_tally_of(results);
    if (format == KS_FORMAT_TABLE)
        ks_tally_print(&tally);
    return TRUE;
}
