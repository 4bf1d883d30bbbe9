/* Preloaded, it makes OpenBLAS behave like a build for one thread at most. */
#include <dlfcn.h>

void openblas_set_num_threads(int threads)
{
    void *library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_NOLOAD);
    ((void (*)(int))dlsym(library, "openblas_set_num_threads"))(1);
}
