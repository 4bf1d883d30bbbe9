/* The names that ksweep has had since its first release. A plugin may not take one of these, and
 * may take any other, since it could have done so first. The lists never grow. */
#pragma once

#include <glib.h>

gboolean ks_is_original_column(const char *name); /* of /results, but for parameters */
gboolean ks_is_original_parameter(const char *name);

/* OP, BACKEND or OP/BACKEND/IMPL. */
gboolean ks_is_original_definition(const char *name);
