#ifndef KSWEEP_CUDA_IM2COL_H
#define KSWEEP_CUDA_IM2COL_H

#include <ksweep/plugin.h>

extern const ks_impl im2col_impl;

#endif
