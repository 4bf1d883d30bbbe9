/* The GPUs that this process can see. None of these calls makes a context. */
#pragma once

#include <ksweep/plugin.h>

ks_status devices_count(int *count, ks_message *why);
ks_status devices_describe(int index, ks_device *device, ks_message *why);
ks_status devices_find(const char *uuid, int *index, ks_message *why);
