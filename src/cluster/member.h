/* A rank's part in collectives, which it measures itself: a child has no MPI. */
#pragma once

#include "cluster/job.h"
#include "placement/fleet.h"
#include "registry/registry.h"

typedef struct KsMember KsMember;

KsMember *ks_member_new(KsJob *job, const KsFleet *fleet, const KsRegistry *registry);
void ks_member_free(KsMember *member);

/* The body of a KS_MESSAGE_COLLECTIVE, floating. `row` is the group's, with no outcome yet. */
GVariant *ks_member_request(const KsResult *row, const GPtrArray *group);

/* Measures with the other members. The first of them sends rank 0 KS_MESSAGE_PROGRESS while a long
 * load goes on, and then the result, which has no body if any member was interrupted.
 *
 * If it hangs or crashes, this does not return. Another thread sends a KS_MESSAGE_STUCK, and calls
 * `take_over` to end the job; if that is NULL, it waits for rank 0 to do so. */
void ks_member_take_part(KsMember *member, GVariant *request, void (*take_over)(void *data),
                         void *data);

/* (the fatal signal or 0, how often the member has turned to the others in this case, and the
 * failure that it waits to tell them of, or an empty text) */
#define KS_STUCK "(ixs)"
