/* An f32 matmul without transposes or batches, for the test plugins to spoil or to trace. */
#pragma once

#include <ksweep/plugin.h>

static inline void naive_matmul(const ks_task *task, void *const *operands, int64_t rows)
{
    int64_t n = ks_int(&task->problem->params, "n"), k = ks_int(&task->problem->params, "k");
    const float *a = operands[0], *b = operands[1];
    float *c = operands[2];
    for (int64_t i = 0; i < rows; i++) {
        for (int64_t j = 0; j < n; j++) {
            float sum = 0;
            for (int64_t p = 0; p < k; p++)
                sum += a[i * k + p] * b[p * n + j];
            c[i * n + j] = sum;
        }
    }
}
