#include <locale.h>

#include "cli/commands.h"
#include "model/suggest.h"
#include "view/say.h"

#define ANALYSIS "`ksweep-analyze` has report, compare and the other analyses"

typedef struct {
    const char *name, *help;
    KsCommand bit;
    KsUsage usage;
    gboolean (*run_alone)(const KsOptions *options, GError **error);
    int (*run_in_job)(KsOptions *options, GError **error);
} Command;

static const Command commands[] = {
    {"run", "measure a sweep and write a results file", KS_RUN,
     .usage = {"[SWEEP.yaml] [KEY=VALUE...]",
               "Measures a sweep on this machine, or on all that mpirun or srun gives it.\n"
               "The sweep is a file, the name of a shipped one, or words: op=fft n=64..1Mi/x4\n"
               "`ksweep ops` lists the keys.\n\n"
               "Exit: 0 fine, 1 a case failed, 2 bad input, 3 interrupted and resumable."},
     .run_in_job = ks_command_run},
    {"plan", "list a sweep's cases without running any", KS_PLAN,
     .usage = {"[SWEEP.yaml] [KEY=VALUE...]",
               "Lists a sweep's cases without running any. Where the sweep names no backend,\n"
               "it takes those of this machine: on a login node, add backend=cuda."},
     ks_command_plan},
    {"show", "print a results file", KS_SHOW,
     .usage = {"FILE.h5", "Prints a results file. To compare variants: --by impl --baseline cufft",
               "one results file", 1, 1},
     ks_command_show},
    {"devices", "say who would measure on what, under any launcher", KS_DEVICES,
     .usage = {"", "Says which rank would measure on which device. Start it as you would `run`.",
               "only options", 0, 0},
     .run_in_job = ks_command_devices},
    {"ops", "list the ops, their parameters and their implementations", KS_OPS,
     .usage = {"[OP]",
               "Lists parameters, types and implementations, and says why one is unavailable.",
               "one op, or none", 0, 1},
     ks_command_ops},
    {"recover", "publish what a killed run had journalled", KS_RECOVER,
     .usage = {"FILE.h5",
               "Publishes what a killed run had written to FILE.h5.journal.\n"
               "To measure the rest too, use `ksweep run --resume` instead.",
               "one results file", 1, 1},
     ks_command_recover},
};

static int run_command(const Command *command, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_auto(KsOptions) options;
    gboolean parsed = ks_options_parse(&options, command->bit, argv, &command->usage, &error);
    if (command->run_in_job)
        return command->run_in_job(&options, &error);
    return parsed && command->run_alone(&options, &error) ? KS_EXIT_OK : ks_say_error(error);
}

static void print_usage(FILE *out)
{
    fputs(
        "Usage: ksweep COMMAND [ARGUMENTS]\n\n"
        "Measures compute kernels over parameter grids, on every GPU and CPU socket of a job.\n\n",
        out);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(out, "  %-9s%s\n", commands[i].name, commands[i].help);
    fputs("\nExamples:\n"
          "  ksweep run op=matmul size=256..2048/x2 -o matmul.h5\n"
          "  mpirun -n 8 ksweep run resnet50 -o resnet50.h5\n\n"
          "`ksweep COMMAND --help` gives a command's options, and `ksweep --version` the "
          "version.\n" ANALYSIS ".\n",
          out);
}

static int dispatch(char **argv)
{
    const char *names[G_N_ELEMENTS(commands) + 1] = {NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        names[i] = commands[i].name;
        if (g_str_equal(argv[0], names[i]))
            return run_command(&commands[i], argv);
    }
    if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[0])) {
        print_usage(stdout);
        return KS_EXIT_OK;
    }
    if (g_str_equal(argv[0], "--version")) {
        puts("ksweep " KS_VERSION);
        return KS_EXIT_OK;
    }
    ks_say("there is no command \"%s\"; %s%s", argv[0], ks_suggest(argv[0], names),
           ks_nearest(argv[0], names) ? "" : "; " ANALYSIS);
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
