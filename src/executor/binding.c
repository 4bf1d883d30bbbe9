#include "executor/binding.h"

#include <sched.h>

#include "model/fault.h"

gboolean ks_bind_to_cpus(const int *cpus, int count, GError **error)
{
    cpu_set_t set[8]; /* 8,192 CPUs, the most that Linux is built for */
    CPU_ZERO_S(sizeof set, set);
    for (int i = 0; i < count; i++)
        CPU_SET_S(cpus[i], sizeof set, set);
    if (count > 0 &&
        (sched_setaffinity(0, sizeof set, set) != 0 || sched_getaffinity(0, sizeof set, set) != 0 ||
         CPU_COUNT_S(sizeof set, set) != count))
        return ks_system_fault(error, "cannot bind to the %d CPUs from number %d on", count,
                               cpus[0]);
    return TRUE;
}
