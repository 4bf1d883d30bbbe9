/* Preloaded, it makes NCCL report an asynchronous error once, at the third time of asking. */
#define NCCL_REMOTE_ERROR 6

int ncclCommGetAsyncError(void *communicator, int *error)
{
    static int asked;
    *error = ++asked == 3 ? NCCL_REMOTE_ERROR : 0;
    return 0;
}
