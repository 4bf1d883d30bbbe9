#ifndef KSWEEP_CUDA_BACKEND_H
#define KSWEEP_CUDA_BACKEND_H

#include <ksweep/plugin.h>

extern const ks_backend cuda_backend;

#endif
