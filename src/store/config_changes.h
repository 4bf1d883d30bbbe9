/* Finds what changed between the launches that filled one file, and could move its numbers. */
#pragma once

#include "store/contents.h"

/* A new array of interned warnings. It looks at the runs and devices that have rows. For a launch
 * that has none yet, `run` and `devices` (KsDevice) add its own; both may be NULL. */
GPtrArray *ks_config_changes(const KsContents *contents, const KsRun *run,
                             const GPtrArray *devices);
