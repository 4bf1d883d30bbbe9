/* Preloaded, it leaves OpenBLAS as a CPU that it does not know would: on its oldest kernels. */
#include <dlfcn.h>
#include <stdlib.h>

__attribute__((constructor)) static void load_openblas_for_an_old_cpu(void)
{
    setenv("OPENBLAS_CORETYPE", "Prescott", 1);
    dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
    unsetenv("OPENBLAS_CORETYPE");
}
