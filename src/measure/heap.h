/* glibc hands freed memory back or keeps it, by what the process did before. For a call that
 * allocates, the page faults can mean ten times the time. */
#pragma once

#include <glib.h>

typedef GSList KsSettledHeap; /* untouched blocks that fill the heap's large holes */

/* Until ks_heap_release(), malloc acts as in a program that has warmed up: it reuses blocks under
 * 32 MiB, and maps each larger one afresh. Thresholds that the user has set stay. */
KsSettledHeap *ks_heap_settle(void);
void ks_heap_release(KsSettledHeap *heap);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsSettledHeap, ks_heap_release)
