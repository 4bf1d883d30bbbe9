/* Lines for the user, on stderr. */
#pragma once

#include <glib.h>
#include <stdio.h>

void ks_say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Says each distinct warning once, up to a limit. */
void ks_warn(const char *format, ...) G_GNUC_PRINTF(1, 2);
void ks_warn_of(const char *text);
void ks_say_warnings(const GPtrArray *texts);
const char *ks_warnings_said(void); /* one a line; lasts until the next warning */

/* From now on, says what the rooms tell g_debug(), after `speaker`. */
void ks_say_debug_as(const char *speaker);

/* Returns the exit code that goes with it. */
int ks_say_error(const GError *error);

/* "40 s", "5 min" or "2.5 h"; interned. */
const char *ks_duration_text(double duration_s);

/* Replaces control characters, by which a name in a file could drive the terminal. */
void ks_make_printable(char *text);
