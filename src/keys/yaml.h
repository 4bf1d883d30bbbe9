/* YAML in, nodes out: aliases and merge keys resolved, and sizes held to the limits. */
#pragma once

#include "keys/node.h"

/* `file` is interned, or NULL for the command line. An empty document gives an empty text. */
const KsNode *ks_yaml_parse(GPtrArray *pool, const char *file, const char *text, GError **error);
