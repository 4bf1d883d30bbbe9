/* Preloaded, it stands for another library that exports the same routines. */
#include <stdlib.h>

void cblas_sgemm(void)
{
    abort();
}

void fftwf_execute_dft(void)
{
    abort();
}
