#include "cuda/nccl/watchdog.h"

#include <pthread.h>
#include <unistd.h>

enum { POLL_US = 100000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ncclComm_t watched;
static ks_message cause; /* empty unless the last one watched has been aborted */

/* The cause goes to the log too, since it gets no row if another member never stops waiting. */
static ncclComm_t find_failure(void)
{
    ncclResult_t result = ncclSuccess;
    if (!watched || ncclCommGetAsyncError(watched, &result) != ncclSuccess ||
        result == ncclSuccess || result == ncclInProgress)
        return NULL;
    char host[64] = "";
    gethostname(host, sizeof host - 1);
    ks_message reason;
    nccl_status(result, &reason);
    ks_fail(&cause, KS_ERROR, "on %s, %s", host, reason.text);
    fprintf(stderr, "ksweep: %s\n", cause.text);
    ncclComm_t failed = watched;
    watched = NULL;
    return failed;
}

/* The abort lasts until every recording of the communicator is destroyed, so it holds no lock. */
static void *poll_errors(void *unused)
{
    for (;;) {
        usleep(POLL_US);
        pthread_mutex_lock(&lock);
        ncclComm_t failed = find_failure();
        pthread_mutex_unlock(&lock);
        if (failed)
            ncclCommAbort(failed);
    }
    return NULL;
}

ks_status watchdog_start(ncclComm_t communicator, ks_message *why)
{
    static bool started;
    pthread_t thread;
    if (!started && pthread_create(&thread, NULL, poll_errors, NULL) != 0)
        return ks_fail(why, KS_ERROR, "cannot start a thread to read NCCL's errors");
    started = true;
    pthread_mutex_lock(&lock);
    watched = communicator;
    cause.text[0] = '\0';
    pthread_mutex_unlock(&lock);
    return KS_OK;
}

ks_status watchdog_pause(ks_message *why)
{
    pthread_mutex_lock(&lock);
    return cause.text[0] ? ks_fail(why, KS_ERROR, "%s", cause.text) : KS_OK;
}

void watchdog_resume(void)
{
    pthread_mutex_unlock(&lock);
}
