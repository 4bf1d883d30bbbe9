/* The backend "fake": accelerators in host memory, for mixed fleets and for tracing the harness.
 *
 * FLEET lists the devices as UUID:MODEL,...; by default two Fast and two Slow. FLEET=crash crashes
 * the search. FLEET_<node> stands in on a node that Slurm names, and CUDA_VISIBLE_DEVICES narrows
 * the list down. The device timer reads 100 us a call on a Fast one and
 * twice that on others. A device draws 300 W.
 *
 * FLEET_SICK plants faults, as UUID:FAULT,...; a device's calls then give `error` or `oom`, `crash`
 * or `hang`. `killed` and `again` each kill its executor once in a folder. With `hang_both`, its
 * partner in send_recv hangs too. With `flip`, one matmul has a bit flipped, unless the folder has
 * a `flipped`, which it then makes; with `skew` all of them do. A `hot` one throttles, and one with
 * `ecc` gets an uncorrectable error. FLEET_SLOW_LINK=a:b triples the device time of send_recv
 * between those two. FLEET_CHECKS=1 lets the backend digest and compare buffers. FLEET=hang hangs
 * the search, and FLEET_POWER_LIMIT sets that limit. Calls on an `unrecordable` one wait for it.
 *
 * A `picky` device flips a bit in one of many matmuls on the same inputs, if they begin above 0.5.
 * With FLEET_NVML=1, NVML tells the link and the errors.
 *
 * FLEET_TRACE names a file that gets a letter for each event: Alloc (a if pinned), Free, Input
 * filled, Poison, Upload, Download, Evict, Run, Sync, Check. */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "naive.h"
#include "nvml/nvml.h"

#define MAX_DEVICES 16
#define POWER_W 300
#define FLIPPED_CALL 30

typedef struct {
    ks_enqueue enqueue;
    void *context;
} Recording;

static ks_device devices[MAX_DEVICES];
static const ks_device *opened;
static Card card;
static int trace_fd = -1;
static bool hangs;
static int64_t calls, slowness = 1;
static const void *device_blocks[1024];

static ks_status trace(char event)
{
    return trace_fd < 0 || write(trace_fd, &event, 1) == 1 ? KS_OK : KS_ERROR;
}

static bool is_listed(const char *variable, const char *first, const char *second)
{
    char list[1024], entry[160];
    snprintf(list, sizeof list, ",%s,", getenv(variable) ? getenv(variable) : "");
    snprintf(entry, sizeof entry, ",%s:%s,", first, second);
    return strstr(list, entry) != NULL;
}

static bool has(const char *fault)
{
    return is_listed("FLEET_SICK", opened->uuid, fault);
}

static ks_status count(int *found, ks_message *why)
{
    char name[64];
    snprintf(name, sizeof name, "FLEET_%s",
             getenv("SLURMD_NODENAME") ? getenv("SLURMD_NODENAME") : "");
    const char *list = getenv(name) ? getenv(name) : getenv("FLEET");
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    list = list ? list : "a:Fast,b:Fast,c:Slow,d:Slow";
    if (strcmp(list, "crash") == 0)
        raise(SIGSEGV);
    while (strcmp(list, "hang") == 0)
        pause();
    *found = 0;
    for (int number = 0, length = 0;
         *found < MAX_DEVICES && sscanf(list, "%63[^:]:%95[^,]%n", devices[*found].uuid,
                                        devices[*found].model, &length) == 2;
         number++) {
        list += length + (list[length] == ',');
        *found += !visible || strchr(visible, '0' + number);
    }
    return *found ? KS_OK : ks_fail(why, KS_UNAVAILABLE, "the fake driver is not loaded");
}

static ks_status describe(int index, ks_device *device, ks_message *why)
{
    memcpy(device->uuid, devices[index].uuid, sizeof device->uuid);
    memcpy(device->model, devices[index].model, sizeof device->model);
    snprintf(device->serial, sizeof device->serial, "S-%.60s", device->uuid);
    strcpy(device->firmware, "1.0");
    strcpy(device->ecc, "on");
    const char *limit = getenv("FLEET_POWER_LIMIT");
    device->power_limit_w = limit ? atof(limit) : NAN;
    if (getenv("FLEET_NVML"))
        nvml_describe(nvml_find(device->uuid), device);
    device->cores = 4;
    device->memory_bytes = 1 << 30;
    return KS_OK;
}

static ks_status open_device(const char *uuid, void **device, void **stream, ks_message *why)
{
    int found = 0;
    KS_TRY(count(&found, why));
    for (int i = 0; i < found; i++)
        if (strcmp(devices[i].uuid, uuid) == 0)
            opened = &devices[i];
    if (getenv("FLEET_NVML"))
        card = nvml_find(uuid);
    const char *trace_path = getenv("FLEET_TRACE");
    if (trace_path)
        trace_fd = open(trace_path, O_WRONLY | O_CREAT | O_APPEND, 0666);
    return opened ? KS_OK : ks_fail(why, KS_UNAVAILABLE, "this rank cannot see %s", uuid);
}

static const void **block_at(const void *address)
{
    for (size_t i = 0; i < sizeof device_blocks / sizeof *device_blocks; i++)
        if (device_blocks[i] == address)
            return &device_blocks[i];
    return NULL;
}

static ks_status allocate(void *device, ks_memory memory, int64_t bytes, void **buffer,
                          ks_message *why)
{
    if (bytes > 1 << 30 || posix_memalign(buffer, KS_ALIGNMENT, bytes) != 0)
        return ks_fail(why, KS_OOM, "the fake device has 1 GiB");
    if (memory == KS_DEVICE_MEMORY)
        *block_at(NULL) = *buffer;
    return trace(memory == KS_PINNED_MEMORY ? 'a' : 'A');
}

static void release(void *device, ks_memory memory, void *buffer)
{
    if (memory == KS_DEVICE_MEMORY)
        *block_at(buffer) = NULL;
    free(buffer);
    trace('F');
}

static ks_status copy(void *device, void *to, const void *from, int64_t bytes, ks_message *why)
{
    memcpy(to, from, bytes);
    return trace(block_at(to) ? 'U' : 'D');
}

static ks_status fill(void *device, const ks_operand *operand, void *buffer, ks_message *why)
{
    for (int64_t i = 0; i < operand->count; i++)
        ((float *)buffer)[i] = (float)ks_input(operand, i);
    return trace('I');
}

static ks_status poison(void *device, const ks_operand *operand, void *buffer, ks_message *why)
{
    memset(buffer, ks_poison_byte(operand->dtype), operand->count * ks_dtype_bytes(operand->dtype));
    return trace('P');
}

static ks_status scan(void *device, const ks_operand *operand, const void *buffer,
                      int64_t *bad_count, ks_message *why)
{
    *bad_count = 0;
    for (int64_t i = 0; i < operand->count; i++)
        *bad_count += operand->dtype == KS_INT8 /* the guards around an operand */
                          ? ((const unsigned char *)buffer)[i] == ks_poison_byte(KS_INT8)
                          : !isfinite(ks_load(operand->dtype, buffer, i));
    return trace('C');
}

static ks_status gather(void *device, const ks_operand *operand, const void *buffer,
                        const int64_t *indices, int64_t index_count, double *values,
                        ks_message *why)
{
    for (int64_t i = 0; i < index_count; i++)
        values[i] = ks_load(operand->dtype, buffer, indices[i]);
    return KS_OK;
}

static ks_status sync_device(void *device, ks_message *why)
{
    return trace('S');
}

static ks_status evict(void *device, ks_message *why)
{
    return trace('E');
}

static int64_t eviction_bytes(void *device)
{
    return 4096;
}

static ks_status record(void *device, ks_enqueue enqueue, void *context, void **recording,
                        ks_message *why)
{
    if (has("unrecordable"))
        return enqueue(context);
    *recording =
        memcpy(malloc(sizeof(Recording)), &(Recording){enqueue, context}, sizeof(Recording));
    return KS_OK;
}

static ks_status replay(void *device, void *recording, double *elapsed_s, ks_message *why)
{
    calls = 0;
    KS_TRY(((Recording *)recording)->enqueue(((Recording *)recording)->context));
    *elapsed_s = slowness * calls * (strcmp(opened->model, "Fast") == 0 ? 100e-6 : 200e-6);
    return KS_OK;
}

static void forget(void *device, void *recording)
{
    free(recording);
}

/* As NVML's, the counter moves ten times a second, and the power reading is not to be trusted. */
static void sense(void *device, bool energy, ks_sensors *sensors)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (energy)
        sensors->energy_j = POWER_W * (now.tv_sec + floor(now.tv_nsec / 1e8) / 10);
    sensors->power_w = 1;
    sensors->clock_mhz = 1500;
    sensors->temperature_c = has("hot") ? 92 : 60;
    sensors->throttled = energy || has("hot");
    sensors->throttle = has("hot") ? KS_THERMAL : 0;
}

static void count_errors(void *device, ks_errors *errors)
{
    if (getenv("FLEET_NVML")) {
        nvml_count_errors(&card, errors);
        return;
    }
    errors->ecc_corrected = 7;
    errors->ecc_uncorrected = has("ecc") && calls > 0;
}

static ks_status digest(void *device, const void *buffer, int64_t bytes, uint64_t *sum,
                        ks_message *why)
{
    *sum = 0;
    for (int64_t at = 0; at < bytes; at += 8) {
        uint64_t word = 0;
        memcpy(&word, (const char *)buffer + at, bytes - at < 8 ? bytes - at : 8);
        *sum += ks_digest_term(word, at / 8);
    }
    return KS_OK;
}

static ks_status compare(void *device, const ks_operand *operand, const void *buffer,
                         const void *other, ks_difference *difference, ks_message *why)
{
    for (int64_t i = operand->count - 1; i >= 0; i--) {
        if (((const uint32_t *)buffer)[i] == ((const uint32_t *)other)[i])
            continue;
        double gap = fabs((double)((const float *)buffer)[i] - ((const float *)other)[i]);
        difference->count++;
        difference->first = i;
        difference->largest = fmax(difference->largest, isfinite(gap) ? gap : INFINITY);
    }
    return KS_OK;
}

static ks_status call(ks_task *task)
{
    if (has("crash"))
        raise(SIGSEGV);
    while (has("hang"))
        pause();
    if (has("error") || has("oom"))
        return ks_fail(&task->why, has("oom") ? KS_OOM : KS_ERROR,
                       "the device has fallen off the bus");
    if (has("unrecordable") && task->is_recorded)
        return ks_fail(&task->why, KS_UNSUPPORTED, "it waits");
    calls++;
    if ((has("killed") && mkdir("killed", 0700) == 0) ||
        (has("again") && mkdir("again", 0700) == 0))
        raise(SIGKILL);
    return trace('R');
}

static ks_status only_f32(ks_task *task)
{
    return task->problem->dtype == KS_F32 ? KS_OK : ks_fail(&task->why, KS_UNSUPPORTED, "f32 only");
}

static ks_status run_wait(ks_task *task, void *const *operands, void *stream)
{
    usleep(ks_int(&task->problem->params, "us"));
    return call(task);
}

/* Long enough that the host's clock takes one call a sample. */
static ks_status run_matmul(ks_task *task, void *const *operands, void *stream)
{
    naive_matmul(task, operands, ks_int(&task->problem->params, "m"));
    static int made;
    if (has("flip") && ++made == FLIPPED_CALL && mkdir("flipped", 0700) == 0)
        ((uint32_t *)operands[2])[5] ^= 1U << 22;
    static float last_input;
    static int same_inputs;
    same_inputs = *(float *)operands[0] == last_input ? same_inputs + 1 : 0;
    last_input = *(float *)operands[0];
    if (has("picky") && last_input > 0.5 && same_inputs == FLIPPED_CALL)
        ((uint32_t *)operands[2])[5] ^= 1U << 22;
    if (has("skew")) /* within the tolerance */
        ((uint32_t *)operands[2])[5] ^= 1;
    usleep(200);
    return call(task);
}

static ks_status meet_partner(ks_task *task, void *const *operands, void *stream)
{
    char uuids[2][sizeof opened->uuid];
    memcpy(uuids[task->group->rank], opened->uuid, sizeof opened->uuid);
    for (int root = 0; root < 2; root++)
        task->group->broadcast(task->group, uuids[root], sizeof opened->uuid, root);
    hangs = is_listed("FLEET_SICK", uuids[0], "hang_both") ||
            is_listed("FLEET_SICK", uuids[1], "hang_both");
    slowness = is_listed("FLEET_SLOW_LINK", uuids[0], uuids[1]) ? 3 : 1;
    return KS_OK;
}

static ks_status run_send_recv(ks_task *task, void *const *operands, void *stream)
{
    const ks_group *group = task->group;
    int bytes = (int)(task->work->operands[0]->count * sizeof(float));
    for (int root = 0; root < 2; root++)
        group->broadcast(group, operands[root != group->rank], bytes, root);
    if (hangs)
        pause();
    return call(task);
}

static bool has_type(void *device, ks_dtype dtype)
{
    return dtype != KS_FP8;
}

static ks_backend fake = {sizeof(ks_backend),
                          "fake",
                          .count = count,
                          .describe = describe,
                          .open = open_device,
                          .alloc = allocate,
                          .free = release,
                          .copy = copy,
                          .fill = fill,
                          .has_type = has_type,
                          .poison = poison,
                          .scan = scan,
                          .gather = gather,
                          .sync = sync_device,
                          .evict = evict,
                          .eviction_bytes = eviction_bytes,
                          .record = record,
                          .replay = replay,
                          .forget = forget,
                          .sense = sense,
                          .count_errors = count_errors};
static const ks_impl wait_impl = {sizeof(ks_impl), "nap", "wait", "fake", .run = run_wait};
static const ks_impl matmul_impl = {sizeof(ks_impl),      "naive",          "matmul", "fake",
                                    .supports = only_f32, .run = run_matmul};

static const ks_impl link_impl = {
    sizeof(ks_impl),     "wire", "send_recv", "fake", .supports = only_f32, .prepare = meet_partner,
    .run = run_send_recv};

static const ks_backend *const backends[] = {&fake, NULL};
static const ks_impl *const impls[] = {&wait_impl, &matmul_impl, &link_impl, NULL};

__attribute__((constructor)) static void add_checks(void)
{
    if (getenv("FLEET_CHECKS")) {
        fake.digest = digest;
        fake.compare = compare;
    }
}

KS_MODULE(.backends = backends, .impls = impls);
