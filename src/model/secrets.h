/* Keeps credentials out of a file that is sent to others. */
#pragma once

#include <glib.h>

/* Interns `text`, with the user and password of each URL in it masked. */
const char *ks_redact(const char *text);

/* Whether a variable's name or value looks like a credential. */
gboolean ks_is_secret(const char *name, const char *value);
