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

/* Lists end with NULL, and are NULL where the option was not given. */
typedef struct {
    char **words; /* the arguments that are no options; never NULL */
    char **plugins, **only;
    char *python;
    ks_value format, max_cases;
    KsRequest request;
    KsRegistry *registry; /* with the plugins loaded */
} KsOptions;

/* Answers --help, and exits. `usage` and `summary` go into it. Clear `options` even on failure. */
gboolean ks_options_parse(KsOptions *options, KsCommand command, char **argv, const char *usage,
                          const char *summary, GError **error);
void ks_options_clear(KsOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KsOptions, ks_options_clear)

/* Fails unless there are from `least` to `most` words, which are `what`. */
gboolean ks_options_count_words(const KsOptions *options, guint least, guint most, const char *what,
                                GError **error);

/* The sweep that the words give: a file, KEY=VALUE, or both. */
KsSweep *ks_options_read_sweep(const KsOptions *options, GError **error);
