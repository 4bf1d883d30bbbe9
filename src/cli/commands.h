#pragma once

#include "cli/options.h"
#include "model/fault.h"

gboolean ks_command_plan(const KsOptions *options, GError **error);
gboolean ks_command_show(const KsOptions *options, GError **error);
gboolean ks_command_ops(const KsOptions *options, GError **error);
gboolean ks_command_recover(const KsOptions *options, GError **error);

/* Every rank of a job calls these, also with an `error` from parsing, so that one of them says it.
 * They return the exit code. */
int ks_command_run(KsOptions *options, GError **error);
int ks_command_devices(KsOptions *options, GError **error);
