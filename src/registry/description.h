/* What one process of a job learns of a module, and tells the others. Private to the registry.
 *
 * A description is a key file. Its group [module] has the `hash` of the module's code, and the
 * files that this `includes` beside its own. It may say why the file is `refused`, or what is
 * `missing` on this machine. Every other group is an op in Python (see signature.h), or an
 * implementation in Python. Each has the `origin`, FILE:LINE, of its declaration:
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

/* Drops what `earlier` declares too, as two plugins do if one imports the other. */
void ks_module_drop_shared(KsModule *module, const KsModule *earlier);

/* New arrays of the ks_op and the ks_impl that a Python module's description lists, without their
 * code. The rivals are the implementations that its ops get from their own functions. */
GArray *ks_module_described_ops(KsModule *module);
GArray *ks_module_described_impls(KsModule *module);
GArray *ks_module_described_rivals(KsModule *module);

/* FILE:LINE, interned. */
const char *ks_module_op_origin(const KsModule *module, const char *op);
