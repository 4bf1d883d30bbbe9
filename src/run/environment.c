#include "run/environment.h"

#include <stdlib.h>

#include "model/secrets.h"
#include "model/value.h"

static const char arithmetic[] =
    "^(NVIDIA_TF32_OVERRIDE|(CU|HIP)BLAS(LT)?_\\w*EMULAT\\w*|(ONEDNN|DNNL)_DEFAULT_FPMATH_MODE|"
    "MKL_BLAS_COMPUTE_MODE|TORCH_ALLOW_TF32_CUBLAS_OVERRIDE|TRITON_F32_"
    "DEFAULT|TORCH_COMPILE_DISABLE|TORCHDYNAMO_(DISABLE|SUPPRESS_ERRORS))$";

static const char steering[] =
    "^(CUDA|CUBLAS|CUBLASLT|CUDNN|CUFFT|CUSOLVER|CUSPARSE|NCCL|HIP|HSA|ROCBLAS|HIPBLASLT|MIOPEN|"
    "RCCL|TORCH|PYTORCH|"
    "TORCHINDUCTOR|TORCHDYNAMO|TRITON|OMP|GOMP|KMP|MKL|OPENBLAS|GOTO|ONEDNN|DNNL|FFTW|UCX|"
    "MPIR_CVAR|OMPI_MCA_(btl|coll|mtl|pml))(_|$)";

/* The variables whose values are recorded. None of them names a secret or differs by launch. */
static const char known[] =
    "^(CUDA_(LAUNCH_BLOCKING|DEVICE_MAX_(COPY_)?CONNECTIONS|MODULE_(DATA_)?LOADING|AUTO_BOOST|"
    "(FORCE|DISABLE)_(PTX_)?JIT|CACHE_(DISABLE|MAXSIZE)|MANAGED_FORCE_DEVICE_ALLOC|"
    "SCALE_LAUNCH_QUEUES|MPS_(ACTIVE_THREAD_PERCENTAGE|PINNED_DEVICE_MEM_LIMIT|CLIENT_PRIORITY))|"
    "CUBLAS(LT)?_(WORKSPACE_(CONFIG|SIZE)|LOG_LEVEL|LOGINFO_DBG|HEURISTICS_CACHE_CAPACITY)|"
    "CUDNN_(CONV_WSCAP_DBG|LOG(LEVEL|INFO)_DBG|FORWARD_COMPAT_DISABLE)|"
    "NCCL_(ALGO|PROTO|BUFFSIZE|(LL128_|SOCKET_)?NTHREADS|(MIN|MAX)_(P2P_)?(NCHANNELS|NRINGS|CTAS)|"
    "(P2P|SHM|IB|PXN)_DISABLE|(NVLS|COLLNET|CUMEM|CUMEM_HOST|MNNVL|DMABUF|MSCCL)_ENABLE|CROSS_NIC|"
    "P2P_(LEVEL|DIRECT_DISABLE|PXN_LEVEL|LL_THRESHOLD|USE_CUDA_MEMCPY|(NET_|NVL_)?CHUNKSIZE)|"
    "NET(_GDR_(LEVEL|READ|C2C)|_PLUGIN|_SHARED_BUFFERS)?|TUNER_PLUGIN|SOCKET_(IFNAME|FAMILY)|"
    "NSOCKS_PERTHREAD|IB_(HCA|TC|SL|TIMEOUT|RETRY_CNT|GID_INDEX|QPS_PER_CONNECTION|AR_THRESHOLD|"
    "ADAPTIVE_ROUTING|PCI_RELAXED_ORDERING|SPLIT_DATA_ON_QPS|MERGE_NICS)|LAUNCH_MODE|"
    "IGNORE_CPU_AFFINITY|CGA_CLUSTER_SIZE|(GRAPH|LOCAL)_REGISTER|NCHANNELS_PER_NET_PEER)|"
    "RCCL_MSCCL(PP)?_ENABLE|HIP_(LAUNCH_BLOCKING|FORCE_DEV_KERNARG)|ROCBLAS_(USE_HIPBLASLT|LAYER)|"
    "HSA_(OVERRIDE_GFX_VERSION|XNACK|ENABLE_SDMA|NO_SCRATCH_RECLAIM|FORCE_FINE_GRAIN_PCIE|CU_MASK)|"
    "HIPBLASLT_ALLOW_TF32|"
    "MIOPEN_FIND_(MODE|ENFORCE)|TORCH_(BLAS_PREFER_(CUBLAS|HIPBLAS)LT|CUDA_ARCH_LIST|"
    "CUDNN_(V8_API_DISABLED|SDPA_ENABLED)|ROCM_AOTRITON_ENABLE_EXPERIMENTAL)|"
    "TORCHINDUCTOR_MAX_AUTOTUNE|TRITON_(INTERPRET|DEBUG|DEFAULT_FP_FUSION)|"
    "PYTORCH_((CUDA_|HIP_)?ALLOC_CONF|NO_CUDA_MEMORY_CACHING|TUNABLEOP_(ENABLED|TUNING)|"
    "MIOPEN_SUGGEST_NHWC(_BATCHNORM)?)|(OMP|MKL|MKL_DOMAIN|OPENBLAS|GOTO)_NUM_THREADS|"
    "OMP_(PROC_BIND|PLACES|WAIT_POLICY|DYNAMIC|SCHEDULE|NESTED|MAX_ACTIVE_LEVELS|THREAD_LIMIT|"
    "STACKSIZE)|GOMP_(SPINCOUNT|CPU_AFFINITY|STACKSIZE)|KMP_(AFFINITY|BLOCKTIME|HW_SUBSET|LIBRARY)|"
    "MKL_(DYNAMIC|CBWR|DEBUG_CPU_TYPE|ENABLE_INSTRUCTIONS|(THREADING|INTERFACE)_LAYER|VERBOSE|"
    "NUM_STRIPES|DISABLE_FAST_MM)|OPENBLAS_(CORETYPE|L2_SIZE|MAIN_FREE|THREAD_TIMEOUT)|"
    "(ONEDNN|DNNL)_(MAX_CPU_ISA|CPU_ISA_HINTS|PRIMITIVE_CACHE_CAPACITY|VERBOSE)|"
    "UCX_(TLS|NET_DEVICES|RNDV_(THRESH|SCHEME)|MAX_RNDV_RAILS|ZCOPY_THRESH|MEMTYPE_CACHE)|"
    "MPIR_CVAR_[A-Z_]+_ALGORITHM|OMPI_MCA_(btl|coll|mtl|pml|btl_vader_single_copy_mechanism|"
    "coll_(hcoll|ucc)_enable|coll_tuned_(use_dynamic_rules|[a-z_]+_algorithm))|LD_PRELOAD|"
    "MALLOC_(MMAP|TRIM)_THRESHOLD_|MALLOC_MMAP_MAX_|GLIBC_TUNABLES|THP_MEM_ALLOC_ENABLE)$";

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
    g_autoptr(GString) removed = g_string_new("");
    g_auto(GStrv) names = sorted_names();
    for (char **name = names; *name; name++) {
        if (g_regex_match_simple(arithmetic, *name, G_REGEX_RAW, 0)) {
            g_string_append_printf(removed, "%s%s", removed->len ? ", " : "", *name);
            g_unsetenv(*name);
        }
    }
    return ks_intern(removed->str);
}

void ks_environment_describe(const char **values, const char **other_names)
{
    g_autoptr(GString) words = g_string_new(""), others = g_string_new("");
    g_auto(GStrv) names = sorted_names();
    for (char **name = names; *name; name++) {
        if (g_regex_match_simple(known, *name, G_REGEX_RAW, 0) &&
            !ks_is_secret(*name, g_getenv(*name)))
            ks_words_append(words, *name, g_getenv(*name));
        else if (g_regex_match_simple(steering, *name, G_REGEX_RAW, 0))
            g_string_append_printf(others, "%s%s", others->len ? " " : "", *name);
    }
    *values = ks_intern(words->str);
    *other_names = ks_intern(others->str);
}
