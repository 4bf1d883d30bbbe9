#include "keys/text_file.h"

#include <errno.h>
#include <stdio.h>

#include "keys/location.h"

#define MAX_FILE_MIB 16

static int line_at(const char *text, const char *position)
{
    int line = 1;
    for (; text < position; text++)
        line += *text == '\n';
    return line;
}

char *ks_text_file_read(const char *path, GError **error)
{
    KsLocation location = {path};
    const size_t limit_bytes = (size_t)MAX_FILE_MIB << 20;
    FILE *file = fopen(path, "rbe");
    if (!file) {
        ks_refuse_at(error, location, "%s", g_strerror(errno));
        return NULL;
    }
    /* A pipe has no size to ask for. */
    g_autofree char *text = g_malloc(limit_bytes + 1);
    size_t size_bytes = fread(text, 1, limit_bytes + 1, file);
    int failure = ferror(file) ? errno : 0;
    fclose(file);

    const char *end;
    if (failure) {
        ks_refuse_at(error, location, "%s", g_strerror(failure));
    } else if (size_bytes > limit_bytes) {
        ks_refuse_at(error, location, "the file is larger than the limit of %d MiB", MAX_FILE_MIB);
    } else if (!g_utf8_validate_len(text, size_bytes, &end)) {
        location.line = line_at(text, end);
        ks_refuse_at(error, location, "this is not UTF-8 text; save the file as UTF-8");
    } else {
        text[size_bytes] = '\0';
        return g_realloc(g_steal_pointer(&text), size_bytes + 1);
    }
    return NULL;
}
