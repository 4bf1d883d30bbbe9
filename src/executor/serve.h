/* The life of an executor: the child that meets drivers and vendor libraries on a rank's behalf.
 * ksweep-executor calls it, and so does the user's interpreter, which loads it as executor.so. */
#pragma once

#include "registry/registry.h"

/* The caller has closed every descriptor above KS_CHANNEL_FD. With `rank_name` it is verbose.
 * `python` is NULL but in an interpreter. Returns the exit status. */
int ks_executor_serve(const char *module_dir, int parent_pid, const char *rank_name,
                      KsPythonLoader python);
