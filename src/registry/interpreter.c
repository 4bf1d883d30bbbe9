#include "registry/interpreter.h"

#include <sys/wait.h>
#include <sysexits.h>

#include "model/value.h"

#define NOT_FOUND_BY_SHELL 127

char **ks_interpreter_command(const char *module_dir, char **environment, const char *const *words)
{
    const char *named = g_environ_getenv(environment, KS_PYTHON_VARIABLE);
    GPtrArray *command = g_ptr_array_new();
    g_ptr_array_add(command, g_strdup(named && *named ? named : "python3"));
    g_ptr_array_add(command, g_build_filename(module_dir, "python", "start.py", NULL));
    for (; *words; words++)
        g_ptr_array_add(command, g_strdup(*words));
    g_ptr_array_add(command, NULL);
    return (char **)g_ptr_array_free(command, FALSE);
}

gboolean ks_interpreter_was_unfit(int wait_status)
{
    return WIFEXITED(wait_status) && (WEXITSTATUS(wait_status) == EX_UNAVAILABLE ||
                                      WEXITSTATUS(wait_status) == NOT_FOUND_BY_SHELL);
}

const char *ks_interpreter_fault(const char *program, const char *cause)
{
    return ks_intern_printf("cannot use %s (%s); name a Python 3.10 or later with --python or "
                            "KSWEEP_PYTHON",
                            program, cause ? cause : "too old, or incomplete");
}
