#include "cli/commands.h"
#include "cli/options.h"
#include "run/results_file.h"
#include "view/listing.h"
#include "view/say.h"

static gboolean recover(const KsOptions *options, GError **error)
{
    char *path = options->words[0];
    if (g_str_has_suffix(path, ".journal") && !ks_store_has_journal(path))
        *strrchr(path, '.') = '\0';
    gboolean has_journal = ks_store_has_journal(path);
    if (!has_journal && !g_file_test(path, G_FILE_TEST_EXISTS))
        return ks_refuse(error, "neither %s nor its journal exists", path);
    g_autoptr(KsStore) store = ks_open_results(path, KS_STORE_RESUME, options->registry, error);
    if (!store || (has_journal && !ks_store_publish(store, NULL, error)))
        return FALSE;
    if (!has_journal)
        ks_say("%s has no journal, so it is whole already", path);
    KsTally tally = ks_tally_of(ks_store_contents(store)->results);
    printf("%s: ", path);
    ks_tally_print(&tally);
    return TRUE;
}

int ks_command_recover(char **argv)
{
    g_autoptr(GError) error = NULL;
    g_auto(KsOptions) options;
    if (!ks_options_parse(&options, KS_RECOVER, argv, "FILE.h5",
                          "Publishes what a killed run had written to FILE.h5.journal.\n"
                          "To measure the rest too, use `ksweep run --resume` instead.",
                          &error) ||
        !ks_options_count_words(&options, 1, 1, "one results file", &error) ||
        !recover(&options, &error))
        return ks_say_error(error);
    return KS_EXIT_OK;
}
