/* Reads Linux's description of the machine, from /sys or from where KSWEEP_SYSFS points. */
#pragma once

#include <stdint.h>

/* The start of a file under that root. Empty if it cannot be read. */
typedef struct ks_sysfs_text {
    char text[64];
} ks_sysfs_text;

__attribute__((format(printf, 1, 2))) ks_sysfs_text ks_sysfs_read(const char *format, ...);

/* The number that a line starts with, or -1. */
int64_t ks_sysfs_number(ks_sysfs_text line);
