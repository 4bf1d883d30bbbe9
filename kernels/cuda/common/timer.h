/* The device timer: calls recorded into a CUDA graph, between two readings of the GPU's clock. */
#pragma once

#include "cuda/status.h"

/* Keeps what `enqueue` puts on `stream`, for cudaGraphExecDestroy() to free. If `enqueue` fails,
 * its status is returned and `why` is left alone. The stream stays usable whatever happens. */
ks_status timer_record(cudaStream_t stream, ks_enqueue enqueue, void *context,
                       cudaGraphExec_t *recording, ks_message *why);

/* Runs a recording and waits. The time leaves out the launch and the readings themselves. */
ks_status timer_replay(cudaStream_t stream, cudaGraphExec_t recording, double *elapsed_s,
                       ks_message *why);
