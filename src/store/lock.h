/* Keeps a second writer from a results file, on any host. It needs neither the file system's locks
 * nor clocks that agree, only that of two renames of one name, one fails.
 *
 * The lock is a folder beside the file, whose one entry is named for its holder. A thread renames
 * that entry every second, so whoever can still rename an old name has found a silent holder, and
 * has the lock. */
#pragma once

#include <glib.h>

#define KS_LOCK_SILENCE_S 10

typedef struct KsLock KsLock;

/* Takes a lock that is free, or whose holder has ended on this host, at once. A holder elsewhere is
 * watched, and loses it after KS_LOCK_SILENCE_S if `may_evict`. All else is bad input. */
KsLock *ks_lock_take(const char *path, gboolean may_evict, GError **error);
void ks_lock_release(KsLock *lock);

/* The holder that it was taken from, and that may wake again, in words; or NULL. */
const char *ks_lock_evicted(const KsLock *lock);

/* FALSE once the lock has been taken or deleted. It asks the file system, and no cache. */
gboolean ks_lock_renew(KsLock *lock);
