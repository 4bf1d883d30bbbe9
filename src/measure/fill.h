/* Writes an input into device memory, whether the backend makes its values or the op does. */
#pragma once

#include "measure/memory.h"

/* `staging` starts as NULL, and is kept from one call to the next. */
ks_status ks_fill(KsMemory *memory, const ks_operand *input, void *buffer, void **staging);
