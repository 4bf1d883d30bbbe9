/* The user's Python, which runs the script in kernels/python. */
#pragma once

#include <glib.h>

#define KS_PYTHON_VARIABLE "KSWEEP_PYTHON"

/* The interpreter that `environment` names, the script, and `words`, which end with NULL. */
char **ks_interpreter_command(const char *module_dir, char **environment, const char *const *words);

/* Whether it ended as one does that is too old, or as a wrapper does that finds none. */
gboolean ks_interpreter_was_unfit(int wait_status);

/* Why it cannot be used, and the way out. Interned. `cause` is NULL if it was unfit. */
const char *ks_interpreter_fault(const char *program, const char *cause);
