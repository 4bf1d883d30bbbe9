#include <glib/gstdio.h>

#include "store/files.h"

/* Of /proc/self/status, under these mounts. */
static gboolean is_local(const char *table)
{
    g_autofree char *mounts = NULL;
    g_close(g_file_open_tmp(NULL, &mounts, NULL), NULL);
    g_assert_true(g_file_set_contents(mounts, table, -1, NULL));
    gboolean answer = ks_lock_is_local("/proc/self/status", mounts);
    g_remove(mounts);
    return answer;
}

static void test_a_lock_that_does_not_span_hosts_is_known_by_its_mount(void)
{
    g_assert_true(is_local("a / ext4 rw 0 0\nb /proc lustre rw,localflock,lazystatfs 0 0\n"));
    g_assert_true(is_local("a / nfs rw,local_lock=all,addr=x 0 0\n"));
    g_assert_false(is_local("a / ext4 rw 0 0\nb /proc lustre rw,flock 0 0\n"));
    g_assert_false(is_local("a / nfs4 rw,local_lock=none 0 0\n"));
    g_assert_false(is_local("a / ext4 rw 0 0\nb /pro lustre localflock 0 0\n"));
    g_assert_false(is_local("a / lustre localflock 0 0\nb /proc tmpfs rw 0 0\n"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/files/local-lock",
                    test_a_lock_that_does_not_span_hosts_is_known_by_its_mount);
    return g_test_run();
}
