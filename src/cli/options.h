/* The command line. One table holds every option, with the commands that take it. */
#pragma once

#include "run/request.h"
#include "sweep/sweep.h"
#include "view/export.h"

typedef enum {
    KS_RUN = 1 << 0,
    KS_PLAN = 1 << 1,
    KS_SHOW = 1 << 2,
    KS_DEVICES = 1 << 3,
    KS_OPS = 1 << 4,
    KS_RECOVER = 1 << 5,
} KsCommand;

/* For --help, and to count the arguments that are no options. */
typedef struct {
    const char *arguments, *summary;
    const char *takes; /* those arguments in words, or NULL for any number */
    guint least, most;
} KsUsage;

typedef struct {
    KsRequest request; /* its `words` are never NULL, and its registry has the plugins loaded */
    char **argv, **plugins;
    char *python;
    ks_value format;
} KsOptions;

/* Answers --help, and exits. Clear `options` even on failure. */
gboolean ks_options_parse(KsOptions *options, KsCommand command, char **argv, const KsUsage *usage,
                          GError **error);
void ks_options_clear(KsOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KsOptions, ks_options_clear)

/* The sweep that the words give: a file, KEY=VALUE, or both. */
KsSweep *ks_options_read_sweep(const KsOptions *options, GError **error);
