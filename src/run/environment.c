#include "run/environment.h"

#include <stdlib.h>

#include "model/value.h"

static const char arithmetic[] =
    "^(NVIDIA_TF32_OVERRIDE|(CU|HIP)BLAS(LT)?_\\w*EMULAT\\w*|(ONEDNN|DNNL)_DEFAULT_FPMATH_MODE|"
    "MKL_BLAS_COMPUTE_MODE|TORCH_ALLOW_TF32_CUBLAS_OVERRIDE|HIPBLASLT_ALLOW_TF32|TRITON_F32_"
    "DEFAULT)$";

static const char steering[] =
    "^((CUDA|CUBLAS|CUBLASLT|CUDNN|CUFFT|NCCL|HIP|HSA|ROCBLAS|HIPBLASLT|MIOPEN|RCCL|TORCH|PYTORCH|"
    "TRITON|OMP|GOMP|KMP|MKL|OPENBLAS|GOTO|ONEDNN|DNNL|FFTW|UCX|MPIR_CVAR|OMPI_MCA_(btl|coll|mtl|"
    "pml))(_|$)|"
    "LD_PRELOAD$)";

/* Words in a name that mark a place, an identity, a log or a secret. */
static const char incidental[] = "_(DEVICES?|HOME|ROOT|PATH|DIR|DIRECTORY|FILE|LIB|INC|VERSION|ID|"
                                 "HOSTID|ADDR|PORT|IFNAME|IF|HCA|"
                                 "DEBUG|LOG\\w*|KEY|TOKEN|SECRET|PASSWORD)(_|$)";

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static char **sorted_names(void)
{
    char **names = g_listenv();
    qsort(names, g_strv_length(names), sizeof *names, compare_names);
    return names;
}

const char *ks_environment_clean(void)
{
    g_autoptr(GRegex) pattern = g_regex_new(arithmetic, G_REGEX_RAW, 0, NULL);
    g_autoptr(GString) removed = g_string_new("");
    g_auto(GStrv) names = sorted_names();
    for (char **name = names; *name; name++) {
        if (g_regex_match(pattern, *name, 0, NULL)) {
            g_string_append_printf(removed, "%s%s", removed->len ? ", " : "", *name);
            g_unsetenv(*name);
        }
    }
    return ks_intern(removed->str);
}

const char *ks_environment_describe(void)
{
    g_autoptr(GRegex) pattern = g_regex_new(steering, G_REGEX_RAW, 0, NULL);
    g_autoptr(GString) words = g_string_new("");
    g_auto(GStrv) names = sorted_names();
    for (char **name = names; *name; name++)
        if (g_regex_match(pattern, *name, 0, NULL) &&
            !g_regex_match_simple(incidental, *name, G_REGEX_RAW | G_REGEX_CASELESS, 0))
            ks_words_append(words, *name, g_getenv(*name));
    return ks_intern(words->str);
}
