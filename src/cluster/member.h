/* A rank's part in collectives, which its executor measures unless they need MPI. */
#pragma once

#include "cluster/job.h"
#include "executor/supervisor.h"
#include "placement/fleet.h"
#include "registry/registry.h"

typedef struct KsMember KsMember;

KsMember *ks_member_new(KsJob *job, const KsFleet *fleet, const KsRegistry *registry,
                        KsSupervisor *supervisor);
void ks_member_free(KsMember *member);

/* The body of a KS_MESSAGE_COLLECTIVE, floating. `row` is the group's, with no outcome yet. */
GVariant *ks_member_request(const KsResult *row, const GPtrArray *group);

/* Measures with the other members. Rank 0 gets KS_MESSAGE_PROGRESS while that goes on, and from the
 * first member the result, which has no body if any was interrupted. If an executor crashes or
 * hangs, each member sends a KS_MESSAGE_STUCK instead.
 *
 * If the rank itself does, this does not return. Another thread sends the KS_MESSAGE_STUCK, and
 * calls `take_over` to end the job; if that is NULL, it waits for rank 0 to do so. */
void ks_member_take_part(KsMember *member, GVariant *request, void (*take_over)(void *data),
                         void *data);

/* (the fatal signal, -1 for an exit, or 0; how often the member has turned to the others in this
 * case; the failure that it waits to tell them of, or an empty text; whether its rank can go on) */
#define KS_STUCK "(ixsb)"
