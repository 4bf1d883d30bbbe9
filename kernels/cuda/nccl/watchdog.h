/* A link that fails leaves NCCL's kernel spinning, and the process waiting for it. A second thread
 * reads NCCL's asynchronous errors, and aborts the communicator, which ends the kernel. */
#pragma once

#include "cuda/nccl/communicator.h"

/* Watches this communicator alone from now on; NULL for none. */
ks_status watchdog_start(ncclComm_t communicator, ks_message *why);

/* Keeps the communicator from being aborted until watchdog_resume(), and says whether it has been.
 */
ks_status watchdog_pause(ks_message *why);
void watchdog_resume(void);
