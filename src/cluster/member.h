/* A rank's part in collectives, which it measures itself: a child has no MPI. */
#pragma once

#include "cluster/fleet.h"

typedef struct KsMember KsMember;

KsMember *ks_member_new(KsJob *job, const KsFleet *fleet, const KsRegistry *registry);
void ks_member_free(KsMember *member);

/* The body of a KS_MAIL_COLLECTIVE, floating. `row` is the group's, with no outcome yet. */
GVariant *ks_member_invitation(const KsResult *row, const GPtrArray *group);

/* Measures with the other members. The first of them then mails rank 0 the result, which has
 * no body if any was interrupted. */
void ks_member_take_part(KsMember *member, GVariant *invitation);
