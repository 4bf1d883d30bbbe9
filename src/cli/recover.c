#include "cli/commands.h"
#include "run/results_file.h"
#include "view/listing.h"
#include "view/say.h"

gboolean ks_command_recover(const KsOptions *options, GError **error)
{
    char *path = options->request.words[0];
    if (g_str_has_suffix(path, ".journal") && !ks_store_has_journal(path))
        *strrchr(path, '.') = '\0';
    gboolean has_journal = ks_store_has_journal(path);
    if (!has_journal && !g_file_test(path, G_FILE_TEST_EXISTS))
        return ks_refuse(error, "neither %s nor its journal exists", path);
    g_autoptr(KsStore) store =
        ks_open_results(path, KS_STORE_RESUME, options->request.registry, error);
    if (!store || (has_journal && !ks_store_publish(store, NULL, error)))
        return FALSE;
    if (!has_journal)
        ks_say("%s has no journal, so it is whole already", path);
    KsTally tally = ks_tally_of(ks_store_contents(store)->results);
    printf("%s: ", path);
    ks_tally_print(&tally);
    return TRUE;
}
