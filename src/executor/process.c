#include "executor/process.h"

#include <errno.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "executor/signals.h"
#include "model/clock.h"
#include "model/fault.h"
#include "model/value.h"
#include "registry/interpreter.h"

/* A process stuck in a driver outlives even SIGKILL, and must not take its rank with it. */
#define KILL_WAIT_S 5.0

static const char *speaker;

void ks_process_be_verbose(const char *rank_name)
{
    speaker = rank_name;
}

static char **child_environment(const char *env)
{
    char **environment = g_get_environ();
    g_auto(GStrv) words = ks_words_split(env);
    for (char **word = words; *word; word++) {
        g_auto(GStrv) parts = g_strsplit(*word, "=", 2);
        environment = g_environ_setenv(environment, parts[0], parts[1], TRUE);
    }
    return environment;
}

/* The stop signals are blocked until the executor can handle them, or its death would read as a
 * crash. It leads a process group, so that what a kernel starts can be ended with it. What a kernel
 * prints goes to stderr, since stdout carries results. */
static int spawn(pid_t *pid, char **argv, char **environment, int channel_fd)
{
    sigset_t blocked = ks_stop_signals();
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, channel_fd, KS_CHANNEL_FD);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    int failure = posix_spawnp(pid, argv[0], &actions, &attributes, argv, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

static char **command_of(const KsRegistry *registry, char **environment, gboolean in_python)
{
    const char *module_dir = registry->module_dir;
    g_autofree char *path = g_build_filename(module_dir, "ksweep-executor", NULL);
    g_autofree char *parent = g_strdup_printf("%d", getpid());
    const char *words[] = {in_python ? "serve" : path, parent, speaker, NULL};
    return in_python ? ks_interpreter_command(module_dir, environment, words)
                     : g_strdupv((char **)words);
}

KsProcess *ks_process_spawn(const KsRegistry *registry, const char *env, gboolean in_python,
                            GError **error)
{
    g_auto(GStrv) environment = child_environment(env);
    g_auto(GStrv) command = command_of(registry, environment, in_python);
    int ends[2] = {-1, -1};
    pid_t pid = 0;
    int failure = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)
                      ? errno
                      : spawn(&pid, command, environment, ends[1]);
    close(ends[1]);
    if (failure) {
        close(ends[0]);
        if (in_python)
            ks_refuse(error, "%s", ks_interpreter_fault(command[0], g_strerror(failure)));
        else
            ks_system_fault(error, "cannot start %s: %s", command[0], g_strerror(failure));
        return NULL;
    }
    KsProcess *process = KS_NEW(KsProcess, pid, .python = in_python ? ks_intern(command[0]) : NULL);
    g_debug("started executor %d", pid);
    ks_channel_init(&process->channel, ends[0]);
    return process;
}

void ks_process_pause(const KsProcess *process, gboolean paused)
{
    kill(-process->pid, paused ? SIGSTOP : SIGCONT);
}

GVariant *ks_process_plugins(const KsRegistry *registry)
{
    return g_variant_new("(^as*)", registry->plugins, ks_registry_descriptions(registry));
}

/* Leaves it unreaped, so that its number cannot pass to another process. */
static void await_exit(pid_t pid, double wait_s)
{
    double start_s = ks_now_s();
    siginfo_t info = {0};
    while (waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == 0) {
        double waited_s = ks_now_s() - start_s;
        if (waited_s >= wait_s)
            return;
        ks_sleep_s(CLAMP(waited_s / 4, 100e-6, 10e-3));
    }
}

int ks_process_end(KsProcess *process, double grace_s)
{
    int status = SIGKILL;
    ks_channel_clear(&process->channel);
    await_exit(process->pid, grace_s);
    kill(-process->pid, SIGKILL);
    await_exit(process->pid, KILL_WAIT_S);
    waitpid(process->pid, &status, WNOHANG);
    g_debug("executor %d %s", process->pid, ks_process_describe_end(status));
    g_free(process);
    return status;
}

const char *ks_process_describe_end(int wait_status)
{
    if (WIFSIGNALED(wait_status))
        return ks_intern_printf("was killed by signal %d (%s)", WTERMSIG(wait_status),
                                g_strsignal(WTERMSIG(wait_status)));
    return ks_intern_printf("exited with status %d", WEXITSTATUS(wait_status));
}
