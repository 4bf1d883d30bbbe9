/* What one process of a job learns of a module, and tells the others. Private to the registry.
 *
 * A description is a key file. Its group [module] has the `hash` of the module's code, and the
 * files that this `includes` beside its own. It may say why the file is `refused`, or what is
 * `missing` on this machine. Every other group is an implementation in Python:
 *
 *   [matmul/cuda/mine]
 *   help=its first line of documentation
 *   opt.block=int;64
 *   opt.order=choice;rows;columns
 */
#pragma once

#include "registry/module.h"

/* Gives the module its description. A Python module's comes from a short-lived interpreter. */
void ks_module_describe(KsModule *module, const char *module_dir);

/* A key of the group [module]: an interned text, or NULL. */
const char *ks_module_fact(const KsModule *module, const char *key);

/* Whether its files differ from those that were described. */
gboolean ks_module_has_changed(const KsModule *module);

/* A new array of the ks_impl that a Python module's description lists, without their code. */
GArray *ks_module_described_impls(KsModule *module, GError **error);
