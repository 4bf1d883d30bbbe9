/* Runs a checker on the operands of set 0: the backend's if it has one, or else the op's. */
#pragma once

#include "measure/active_case.h"

/* Adds to `comparisons`, which are in the order of the operands. KS_UNSUPPORTED or KS_OOM, with
 * nothing added, if neither could do it. */
ks_status ks_run_checker(KsActiveCase *active, ks_comparison *comparisons);
