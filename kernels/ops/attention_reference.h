/* The f64 references of attention and its three gradients. Each is a ks_reference. */
#pragma once

#include <ksweep/plugin.h>

#define KS_MAX_HEAD_DIM 1024

ks_status ks_attention_o(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                         int64_t count, double *expected, ks_message *why);
ks_status ks_attention_dq(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                          int64_t count, double *expected, ks_message *why);
ks_status ks_attention_dk(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                          int64_t count, double *expected, ks_message *why);
ks_status ks_attention_dv(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                          int64_t count, double *expected, ks_message *why);
