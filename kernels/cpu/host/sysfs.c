#include "cpu/host/sysfs.h"

#include <ctype.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

ks_sysfs_text ks_sysfs_read(const char *format, ...)
{
    char relative[128], path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(relative, sizeof relative, format, arguments);
    va_end(arguments);
    const char *root = getenv("KSWEEP_SYSFS");
    snprintf(path, sizeof path, "%s/%s", root ? root : "/sys", relative);

    ks_sysfs_text line = {""};
    FILE *file = fopen(path, "re");
    if (!file)
        return line;
    if (!fgets(line.text, sizeof line.text, file))
        line.text[0] = '\0';
    fclose(file);
    return line;
}

int64_t ks_sysfs_number(ks_sysfs_text line)
{
    return isdigit((unsigned char)line.text[0]) ? strtoll(line.text, NULL, 10) : -1;
}
