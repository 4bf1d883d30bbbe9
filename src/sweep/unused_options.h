/* Refuses an opt.NAME that would do nothing. */
#pragma once

#include "sweep/entry.h"

/* `keys` were written for `ops`, of which the implementations `impls` are in use. */
gboolean ks_check_options(const KsSweep *sweep, const KsPlatform *platform, const KsLayer *keys,
                          const GPtrArray *ops, const GPtrArray *impls, GError **error);
