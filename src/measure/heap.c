#include "measure/heap.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { MAPPED_FROM_BYTES = 32 << 20 }; /* as high as glibc's own threshold rises */

static void set_default(int option, int value, const char *variable, const char *tunable)
{
    const char *tunables = g_getenv("GLIBC_TUNABLES");
    if (!g_getenv(variable) && !(tunables && strstr(tunables, tunable)))
        mallopt(option, value);
}

KsSettledHeap *ks_heap_settle(void)
{
    set_default(M_MMAP_THRESHOLD, MAPPED_FROM_BYTES, "MALLOC_MMAP_THRESHOLD_", "mmap_threshold");
    set_default(M_TRIM_THRESHOLD, -1, "MALLOC_TRIM_THRESHOLD_", "trim_threshold");
    uintptr_t program = getauxval(AT_PHDR), heap_end = (uintptr_t)sbrk(0);
    GSList *plugs = NULL;
    do
        plugs = g_slist_prepend(plugs, malloc(MAPPED_FROM_BYTES));
    while (program < (uintptr_t)plugs->data && (uintptr_t)plugs->data < heap_end);
    return plugs;
}

void ks_heap_release(KsSettledHeap *heap)
{
    g_slist_free_full(heap, free);
    malloc_trim(0);
}
