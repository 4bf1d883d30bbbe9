/* ksweep-executor PARENT_PID [RANK_NAME] */
#include <unistd.h>

#include "executor/channel.h"
#include "executor/serve.h"

static void close_the_ranks_descriptors(void)
{
    g_autoptr(GDir) descriptors = g_dir_open("/proc/self/fd", 0, NULL);
    int highest = KS_CHANNEL_FD;
    for (const char *name; descriptors && (name = g_dir_read_name(descriptors));)
        highest = MAX(highest, atoi(name));
    g_clear_pointer(&descriptors, g_dir_close);
    for (int fd = KS_CHANNEL_FD + 1; fd <= highest; fd++)
        close(fd);
}

int main(int argc, char **argv)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    if (argc < 2 || !self)
        return EXIT_FAILURE;
    close_the_ranks_descriptors();
    g_autofree char *module_dir = g_path_get_dirname(self);
    return ks_executor_serve(module_dir, atoi(argv[1]), argv[2], NULL);
}
