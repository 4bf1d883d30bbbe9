/* NCCL communicators, which are slow to make and so are kept while the group stays the same. */
#pragma once

#include <ksweep/plugin.h>
#include <nccl.h>

/* Every member of `group` must call this. */
ks_status communicator_of(const ks_group *group, ncclComm_t *communicator, ks_message *why);

/* After a failure, no communicator that this process belongs to is used again. */
ks_status nccl_status(ncclResult_t result, ks_message *why);
