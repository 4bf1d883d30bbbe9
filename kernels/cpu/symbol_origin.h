#pragma once

#include <dlfcn.h>
#include <ksweep/plugin.h>

/* Libraries export the same names, and one that was preloaded wins. This makes sure that `routine`
 * comes from the file that `own_symbol`, a function of `library` alone, comes from. */
static inline ks_status ks_require_origin(ks_task *task, const char *library, const void *routine,
                                          const void *own_symbol)
{
    Dl_info found, wanted;
    if (!dladdr(routine, &found) || !dladdr(own_symbol, &wanted) ||
        found.dli_fbase == wanted.dli_fbase)
        return KS_OK;
    return ks_fail(&task->why, KS_ERROR, "%s would come from %s, not from %s; is LD_PRELOAD set?",
                   found.dli_sname, found.dli_fname, library);
}
