/* Starts and ends one executor process. */
#pragma once

#include "executor/channel.h"
#include "registry/registry.h"

typedef struct {
    pid_t pid;
    KsChannel channel;
    const char *python; /* the interpreter that it runs in, or NULL */
} KsProcess;

/* Executors that start from now on print what they are doing, after the rank's name. */
void ks_process_be_verbose(const char *rank_name);

/* `env` holds NAME=VALUE words to add to ours. Python's absence is a fault of the input. */
KsProcess *ks_process_spawn(const KsRegistry *registry, const char *env, gboolean in_python,
                            GError **error);

/* Stops it with its children, so that no idle thread of theirs disturbs another's case; or lets
 * them go on. */
void ks_process_pause(const KsProcess *process, gboolean paused);

/* The plugins' paths and descriptions, floating, for the first message. */
GVariant *ks_process_plugins(const KsRegistry *registry);

/* Closes its channel, gives it `grace_s` to exit, and kills it with its children. Returns its wait
 * status. */
int ks_process_end(KsProcess *process, double grace_s);

/* "was killed by signal 11 (Segmentation fault)", or "exited with status 1". Interned. */
const char *ks_process_describe_end(int wait_status);
