/* The input is a shapes file. */
#include "plan.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const sweep = "{op: [matmul, fft], size: 4, n: 8, shapes: shapes.csv}";
    g_autofree char *text = g_strndup((const char *)data, size);
    fuzz_plan(sweep, text, NULL, NULL);
    fuzz_plan("{shapes: shapes.csv, columns: {len: n, x: ignore}}", text, NULL, NULL);
    return 0;
}
