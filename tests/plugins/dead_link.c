/* Preloaded, it makes NCCL report an asynchronous error at the third time of asking, unless the
 * folder has a `failed`, which it then makes. */
#include <sys/stat.h>

#define NCCL_REMOTE_ERROR 6

int ncclCommGetAsyncError(void *communicator, int *error)
{
    static int asked;
    *error = ++asked == 3 && mkdir("failed", 0700) == 0 ? NCCL_REMOTE_ERROR : 0;
    return 0;
}
