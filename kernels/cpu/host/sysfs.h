/* Reads Linux's description of the machine, from /sys or from where KSWEEP_SYSFS points. */
#pragma once

#include <stdint.h>

/* The start of a file under that root. Empty if it cannot be read. */
typedef struct ks_line {
    char text[64];
} ks_line;

__attribute__((format(printf, 1, 2))) ks_line ks_sysfs_line(const char *format, ...);

/* The number that a line starts with, or -1. */
int64_t ks_line_number(ks_line line);
