/* Reads text as a typed value. The type decides how, never the text's looks. */
#pragma once

#include "model/value.h"

#define KS_MAX_TEXT_BYTES 4096 /* of a single value */

/* Takes the spellings that people and programs write (1Ki, 1e3, 4096.0, True, 500ms, 1%), and
 * checks the parameter's limits. The error gives the cause; the caller adds the place. */
gboolean ks_scalar_parse(const ks_param *param, const char *text, ks_value *value, GError **error);

/* 1.000 is one in London and a thousand in Berlin. */
gboolean ks_may_be_thousands(const char *text);

/* f32, FP16, half, torch.bfloat16 and the like. */
gboolean ks_dtype_parse(const char *text, ks_dtype *dtype, GError **error);
