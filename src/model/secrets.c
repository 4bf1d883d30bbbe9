#include "model/secrets.h"

#include "model/value.h"

#define URL_USER "(?<=://)\\S+(?=@)"
#define SECRET_NAME                                                                                \
    "PASS(W|PHRASE)|SECRET|CREDENTIAL|(API|ACCESS|AUTH|PRIVATE|LICEN.E)_?KEY|TOKEN$|"              \
    "(^|_)(KEY|PASS|PWD|PAT|AUTH)$"

const char *ks_redact(const char *text)
{
    if (!strstr(text, "://"))
        return ks_intern(text);
    g_autoptr(GRegex) user = g_regex_new(URL_USER, G_REGEX_RAW, 0, NULL);
    g_autofree char *masked = g_regex_replace_literal(user, text, -1, 0, "***", 0, NULL);
    return ks_intern(masked);
}

gboolean ks_is_secret(const char *name, const char *value)
{
    return g_regex_match_simple(SECRET_NAME, name, G_REGEX_RAW | G_REGEX_CASELESS, 0) ||
           g_regex_match_simple(URL_USER "|://\\S*\\?\\S*=", value, G_REGEX_RAW, 0);
}
