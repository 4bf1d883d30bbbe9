#pragma once

#include <ksweep/plugin.h>

extern const ks_impl im2col_impl;
