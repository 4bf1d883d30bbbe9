/* Modules written in Python, as seen from a process that runs none. Private to the registry.
 *
 * A description is a key file. Its group [module] may say why the file is `refused`, or what is
 * `missing` on this machine. Every other group is an implementation:
 *
 *   [matmul/cuda/mine]
 *   help=its first line of documentation
 *   opt.block=int;64
 *   opt.order=choice;rows;columns
 */
#pragma once

#include "registry/module.h"

/* Asks a short-lived interpreter. Never NULL. */
char *ks_python_describe(const char *module_dir, const char *path);

/* These add to a module what stands in for its code: names and options, and nothing that runs. */
void ks_python_add_backend(KsModule *module, const char *name);
ks_impl *ks_python_add_impl(KsModule *module, const char *op, const char *backend, const char *name,
                            const char *help);

/* Adds all that its description lists. */
gboolean ks_python_read(KsModule *module, GError **error);

/* What a description says is missing: an interned text, or NULL. */
const char *ks_python_lack(const char *description);
