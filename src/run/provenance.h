/* What a row of /runs says about this launch. */
#pragma once

#include "run/launch.h"
#include "store/contents.h"
#include "sweep/sweep.h"

/* `argv` starts at the command's name. */
KsRun *ks_describe_run(const KsLaunch *launch, const KsSweep *sweep, char **argv);

/* The command that runs one case of this launch alone. Its repeat decides its inputs. */
const char *ks_command_of_case(const KsRequest *request, const KsCase *spec);

/* Refuses to add rows to those that other code of a plugin measured. */
gboolean ks_check_same_plugins(const KsContents *contents, const KsRegistry *registry,
                               GError **error);
