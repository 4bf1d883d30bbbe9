/* The checks that depend on the machine, made before any case is. */
#pragma once

#include "sweep/entry.h"

/* Holds the sweep to its limit of cases, and refuses an opt.NAME that would do nothing. */
gboolean ks_survey(const KsSweep *sweep, const KsPlatform *platform, GError **error);
