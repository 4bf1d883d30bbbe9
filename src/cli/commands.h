/* Each command takes the words from its own name on, and returns the exit code. */
#pragma once

enum {
    KS_EXIT_OK = 0,
    KS_EXIT_FAILED = 1,
    KS_EXIT_BAD_INPUT = 2,
    KS_EXIT_INTERRUPTED = 3,
};

int ks_command_run(char **argv);
int ks_command_plan(char **argv);
int ks_command_show(char **argv);
int ks_command_devices(char **argv);
int ks_command_ops(char **argv);
int ks_command_recover(char **argv);
