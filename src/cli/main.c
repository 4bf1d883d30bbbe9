#include <locale.h>

#include "cli/commands.h"
#include "model/suggest.h"
#include "view/say.h"

static const struct {
    const char *name, *help;
    int (*run)(char **argv);
} commands[] = {
    {"run", "measure a sweep and write a results file", ks_command_run},
    {"plan", "list a sweep's cases without running any", ks_command_plan},
    {"show", "print a results file", ks_command_show},
    {"devices", "say who would measure on what, under any launcher", ks_command_devices},
    {"ops", "list the ops, their parameters and their implementations", ks_command_ops},
    {"recover", "publish what a killed run had journalled", ks_command_recover},
};

static void print_usage(FILE *out)
{
    fputs(
        "Usage: ksweep COMMAND [ARGUMENTS]\n\n"
        "Measures compute kernels over parameter grids, on every GPU and CPU socket of a job.\n\n",
        out);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(out, "  %-9s%s\n", commands[i].name, commands[i].help);
    fputs(
        "\nExamples:\n"
        "  ksweep run op=matmul size=256..2048/x2 -o matmul.h5\n"
        "  mpirun -n 8 ksweep run resnet50 -o resnet50.h5\n\n"
        "`ksweep COMMAND --help` gives a command's options, and `ksweep --version` the version.\n",
        out);
}

static int dispatch(char **argv)
{
    const char *names[G_N_ELEMENTS(commands) + 1] = {NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        names[i] = commands[i].name;
        if (g_str_equal(argv[0], names[i]))
            return commands[i].run(argv);
    }
    if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[0])) {
        print_usage(stdout);
        return KS_EXIT_OK;
    }
    if (g_str_equal(argv[0], "--version")) {
        puts("ksweep " KS_VERSION);
        return KS_EXIT_OK;
    }
    g_autofree char *hint = ks_suggest(argv[0], names);
    ks_say("there is no command \"%s\"; %s", argv[0], hint);
    return KS_EXIT_BAD_INPUT;
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, ""); /* for GLib's own messages; numbers stay the same everywhere */
    if (argc < 2) {
        print_usage(stderr);
        return KS_EXIT_BAD_INPUT;
    }
    int code = dispatch(argv + 1);
    if ((fflush(stdout) != 0 || ferror(stdout)) && code == KS_EXIT_OK) {
        ks_say("cannot write the output");
        return KS_EXIT_FAILED;
    }
    return code;
}
