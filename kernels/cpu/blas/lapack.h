/* solve and eigh on whichever LAPACK the module links. */
#pragma once

#include <ksweep/plugin.h>

/* As ks_impl.supports. */
ks_status ks_lapack_supports(ks_task *task);

/* "dgetrf and dgetrs" */
const char *ks_lapack_routines(const ks_task *task);

/* Makes task->state, once the library has its threads. See also ks_require_origin(). */
ks_status ks_lapack_prepare(ks_task *task, const char *library, const void *own_symbol);

ks_status ks_lapack_solve(ks_task *task, void *const *operands, void *stream);
ks_status ks_lapack_eigh(ks_task *task, void *const *operands, void *stream);
