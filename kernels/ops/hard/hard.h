/* The hard inputs of the built-in ops; see ks_op.harden. */
#pragma once

#include <ksweep/plugin.h>

bool ks_harden_matmul(const ks_problem *problem, ks_work *work, int call); /* and linear layers */
bool ks_harden_conv2d(const ks_problem *problem, ks_work *work, int call);
bool ks_harden_conv2d_data(const ks_problem *problem, ks_work *work, int call);
bool ks_harden_conv2d_weights(const ks_problem *problem, ks_work *work, int call);
bool ks_harden_fft(const ks_problem *problem, ks_work *work, int call);
bool ks_harden_solve(const ks_problem *problem, ks_work *work, int call);
bool ks_harden_eigh(const ks_problem *problem, ks_work *work, int call);
bool ks_harden_norm(const ks_problem *problem, ks_work *work, int call);
bool ks_harden_norm_backward(const ks_problem *problem, ks_work *work, int call);
bool ks_harden_attention(const ks_problem *problem, ks_work *work, int call);
bool ks_harden_attention_backward(const ks_problem *problem, ks_work *work, int call);
