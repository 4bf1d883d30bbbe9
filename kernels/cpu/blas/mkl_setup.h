/* What MKL's modules share. A process can use only one width of MKL's integers. */
#pragma once

#include <mkl_service.h>

#include "cpu/openmp.h"
#include "cpu/state.h"

/* The first call of any kind fixes the width. */
static inline ks_status ks_mkl_choose_integers(ks_message *why)
{
    int wanted = sizeof(MKL_INT) == 8 ? MKL_INTERFACE_ILP64 : MKL_INTERFACE_LP64;
    if (mkl_set_interface_layer(wanted) == wanted)
        return KS_OK;
    return ks_fail(why, KS_ERROR, "MKL is already in use with integers of another width");
}

/* Sets its threads, and adds its kernels to task->algorithm. */
static inline ks_status ks_mkl_start(ks_task *task)
{
    KS_TRY(ks_mkl_choose_integers(&task->why));
    mkl_set_dynamic(0);
    mkl_set_num_threads_local(task->threads); /* beats every variable in the environment */
    MKLVersion version;
    mkl_get_version(&version);
    ks_report_algorithm(task, ", for %.120s", version.Processor);
    int used = ks_openmp_start_threads(mkl_get_max_threads());
    mkl_set_num_threads_local(used);
    ks_report_thread_limit(task, "MKL", used);
    return KS_OK;
}

static inline const char *ks_mkl_library(void)
{
    static char text[48];
    MKLVersion version;
    ks_mkl_choose_integers(&(ks_message){""});
    mkl_get_version(&version);
    snprintf(text, sizeof text, "MKL %d.%d", version.MajorVersion, version.UpdateVersion);
    return text;
}
