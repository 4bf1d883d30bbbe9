#include <stdatomic.h>
#include <sys/mman.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "cpu/host/cache.h"
#include "cpu/host/elements.h"
#include "cpu/host/host.h"
#include "cpu/host/sensors.h"
#include "ops/inputs.h"

#define HUGE_PAGE_BYTES (2 << 20)
#define HUGE_FROM_BYTES (4 << 20)
#define GRAIN_BYTES (512 << 10) /* of work that pays for starting a thread */
#define RUN 1024                /* scalars made at a time */
#define EVICTION_FACTOR 3       /* caches resist a single sweep of their own size */

typedef struct host {
    const ks_cpus *cpus;
    ks_rapl rapl;
    int64_t eviction_bytes; /* for each core */
    char *eviction;
} host;

typedef struct pass {
    const ks_operand *operand;
    void *buffer;
    atomic_llong bad_count;
    atomic_ullong digest;
} pass;

static ks_status open_host(const char *uuid, void **device, void **stream, ks_message *why)
{
    host *self = calloc(1, sizeof *self);
    if (!self)
        return ks_fail(why, KS_OOM, "no memory to open the cpu backend");
    self->cpus = ks_pool_find_cores();
    *device = self;
    *stream = NULL;
    return KS_OK;
}

static void close_host(void *device)
{
    host *self = device;
    free(self->eviction);
    free(self);
}

static ks_status allocate(void *device, ks_memory memory, int64_t bytes, void **buffer,
                          ks_message *why)
{
    bool huge = bytes >= HUGE_FROM_BYTES;
    if (posix_memalign(buffer, huge ? HUGE_PAGE_BYTES : KS_ALIGNMENT, bytes ? bytes : 1) != 0)
        return ks_fail(why, KS_OOM, "cannot allocate %lld bytes", (long long)bytes);
    if (huge)
        madvise(*buffer, bytes, MADV_HUGEPAGE);
    return KS_OK;
}

static void release(void *device, ks_memory memory, void *buffer)
{
    free(buffer);
}

static void run_pass(ks_job job, pass *p)
{
    double bytes = (double)p->operand->count * ks_dtype_bytes(p->operand->dtype);
    ks_pool_run(ks_pool_parts(bytes, GRAIN_BYTES), job, p);
}

static void fill_part(void *context, int part, int parts)
{
    const pass *p = context;
    ks_range mine = ks_range_of_part(p->operand->count, RUN, part, parts);
    for (int64_t done = 0; done < mine.count; done += RUN) {
        double values[RUN];
        int64_t count = ks_min(RUN, mine.count - done);
        ks_inputs(p->operand, mine.first + done, count, values);
        ks_store_elements(p->operand->dtype, p->buffer, mine.first + done, count, values);
    }
}

static ks_status fill(void *device, const ks_operand *operand, void *buffer, ks_message *why)
{
    run_pass(fill_part, &(pass){operand, buffer});
    return KS_OK;
}

static void poison_part(void *context, int part, int parts)
{
    const pass *p = context;
    ks_range mine = ks_range_of_part(p->operand->count, RUN, part, parts);
    int64_t bytes = ks_dtype_bytes(p->operand->dtype);
    memset((char *)p->buffer + mine.first * bytes, ks_poison_byte(p->operand->dtype),
           mine.count * bytes);
}

static ks_status poison(void *device, const ks_operand *operand, void *buffer, ks_message *why)
{
    run_pass(poison_part, &(pass){operand, buffer});
    return KS_OK;
}

static void scan_part(void *context, int part, int parts)
{
    pass *p = context;
    ks_range mine = ks_range_of_part(p->operand->count, RUN, part, parts);
    p->bad_count += ks_count_bad_elements(p->operand->dtype, p->buffer, mine.first, mine.count);
}

static ks_status scan(void *device, const ks_operand *operand, const void *buffer,
                      int64_t *bad_count, ks_message *why)
{
    pass p = {operand, (void *)buffer};
    run_pass(scan_part, &p);
    *bad_count = p.bad_count;
    return KS_OK;
}

static ks_status gather(void *device, const ks_operand *operand, const void *buffer,
                        const int64_t *indices, int64_t count, double *values, ks_message *why)
{
    for (int64_t i = 0; i < count; i++)
        values[i] = ks_load_element(operand->dtype, buffer, indices[i]);
    return KS_OK;
}

static ks_status copy(void *device, void *to, const void *from, int64_t bytes, ks_message *why)
{
    memcpy(to, from, bytes);
    return KS_OK;
}

static void digest_part(void *context, int part, int parts)
{
    pass *p = context;
    ks_range mine = ks_range_of_part(p->operand->count, RUN, part, parts);
    p->digest += ks_digest_bytes(p->buffer, mine.first, mine.count);
}

static ks_status digest(void *device, const void *buffer, int64_t bytes, uint64_t *sum,
                        ks_message *why)
{
    pass p = {&(ks_operand){.dtype = KS_INT8, .count = bytes}, (void *)buffer};
    run_pass(digest_part, &p);
    *sum = p.digest;
    return KS_OK;
}

static ks_status compare(void *device, const ks_operand *operand, const void *buffer,
                         const void *other, ks_difference *difference, ks_message *why)
{
    ks_compare_elements(operand->dtype, buffer, other, operand->count, difference);
    return KS_OK;
}

static int64_t eviction_bytes(void *device)
{
    const ks_cpus *cpus = ((host *)device)->cpus;
    return EVICTION_FACTOR * ks_cache_bytes_per_core(cpus) * cpus->count;
}

/* Untouched pages would all be one page of zeros, and evict nothing. */
static void touch_part(void *context, int part, int parts)
{
    const host *self = context;
    memset(self->eviction + part * self->eviction_bytes, 1, self->eviction_bytes);
}

/* It only reads, so that the timed call has no dirty lines of ours to write back. */
static void evict_part(void *context, int part, int parts)
{
    const host *self = context;
    const volatile char *mine = self->eviction + part * self->eviction_bytes;
    for (int64_t i = 0; i < self->eviction_bytes; i += KS_CACHE_LINE_BYTES)
        (void)mine[i];
}

static ks_status evict(void *device, ks_message *why)
{
    host *self = device;
    int cores = self->cpus->count;
    if (!self->eviction) {
        void *memory = NULL;
        self->eviction_bytes = eviction_bytes(self) / cores;
        KS_TRY(allocate(self, KS_DEVICE_MEMORY, self->eviction_bytes * cores, &memory, why));
        self->eviction = memory;
        ks_pool_run(cores, touch_part, self);
    }
    ks_pool_run(cores, evict_part, self);
    return KS_OK;
}

static void sense(void *device, bool energy, ks_sensors *sensors)
{
    host *self = device;
    sensors->clock_mhz = ks_clock_mhz(self->cpus);
    if (energy)
        sensors->energy_j = ks_rapl_energy_j(&self->rapl, self->cpus);
}

/* The narrow types take instructions of their own. */
static bool has_type(void *device, ks_dtype dtype)
{
#ifdef __x86_64__
    enum { EAX, EBX, ECX, EDX };
    unsigned first[4] = {0}, second[4] = {0};
    __get_cpuid_count(7, 0, &first[EAX], &first[EBX], &first[ECX], &first[EDX]);
    __get_cpuid_count(7, 1, &second[EAX], &second[EBX], &second[ECX], &second[EDX]);
    if (dtype == KS_F16)
        return first[EDX] >> 23 & 1; /* AVX512-FP16 */
    if (dtype == KS_BF16)
        return second[EAX] >> 5 & 1; /* AVX512-BF16 */
    if (dtype == KS_INT8)
        return (first[ECX] >> 11 | second[EAX] >> 4) & 1; /* AVX512-VNNI, AVX-VNNI */
#endif
    return dtype != KS_TF32 && dtype != KS_FP8;
}

const ks_backend ks_cpu_backend = {
    .name = "cpu",
    .help = "the host's cores",
    .open = open_host,
    .close = close_host,
    .alloc = allocate,
    .free = release,
    .copy = copy,
    .fill = fill,
    .poison = poison,
    .scan = scan,
    .gather = gather,
    .evict = evict,
    .sense = sense,
    .digest = digest,
    .compare = compare,
    .eviction_bytes = eviction_bytes,
    .has_type = has_type,
};
