/* Each command takes the words from its own name on, and returns the exit code. */
#pragma once

#include "model/fault.h"

int ks_command_run(char **argv);
int ks_command_plan(char **argv);
int ks_command_show(char **argv);
int ks_command_devices(char **argv);
int ks_command_ops(char **argv);
int ks_command_recover(char **argv);
