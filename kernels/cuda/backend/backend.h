#pragma once

#include <ksweep/plugin.h>

extern const ks_backend cuda_backend;
