/* A backend with little more than plugin.h requires, and an op whose operands have no shapes. */
#include <ksweep/plugin.h>
#include <unistd.h>

enum { INPUTS = 7 };

static const ks_param params[] = {
    {"length", "", KS_INT, .fallback = {5}},
    {"spoil", "", KS_BOOL},
    {0},
};

static ks_status describe(const ks_problem *problem, ks_work *work, ks_message *why)
{
    for (int i = 0; i <= INPUTS; i++)
        ks_add_operand(work, i < INPUTS ? KS_ACTIVATION : KS_OUTPUT, KS_F32,
                       ks_int(&problem->params, "length"));
    work->flop_count = (double)work->operands[INPUTS]->count * INPUTS;
    work->tolerance = 1e-5;
    return KS_OK;
}

static ks_status reference(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                           int64_t count, double *expected, ks_message *why)
{
    for (int64_t i = 0; i < count; i++) {
        expected[i] = 0;
        for (int input = 0; input < INPUTS; input++)
            expected[i] += ks_input(work->operands[input], indices[i]);
    }
    return KS_OK;
}

static ks_status add(ks_task *task, void *const *operands, void *stream)
{
    float *sum = operands[INPUTS];
    for (int64_t i = 0; i < task->work->operands[INPUTS]->count; i++) {
        sum[i] = (float)ks_int(&task->problem->params, "spoil");
        for (int input = 0; input < INPUTS; input++)
            sum[i] += ((const float *)operands[input])[i];
    }
    return KS_OK;
}

static ks_status count_devices(int *count, ks_message *why)
{
    *count = 1;
    return KS_OK;
}

static ks_status describe_device(int index, ks_device *device, ks_message *why)
{
    strcpy(device->model, "Plain");
    strcpy(device->uuid, "plain-0");
    device->power_limit_w = 75;
    return KS_OK;
}

static ks_status open_device(const char *uuid, void **device, void **stream, ks_message *why)
{
    return KS_OK;
}

static ks_status alloc(void *device, ks_memory memory, int64_t bytes, void **buffer,
                       ks_message *why)
{
    return posix_memalign(buffer, KS_ALIGNMENT, bytes) ? KS_OOM : KS_OK;
}

static void release(void *device, ks_memory memory, void *buffer)
{
    free(buffer);
}

static ks_status copy(void *device, void *to, const void *from, int64_t bytes, ks_message *why)
{
    memcpy(to, from, bytes);
    return KS_OK;
}

static ks_status fill(void *device, const ks_operand *operand, void *buffer, ks_message *why)
{
    for (int64_t i = 0; i < operand->count; i++)
        ((float *)buffer)[i] = (float)ks_input(operand, i);
    return KS_OK;
}

static ks_status poison(void *device, const ks_operand *operand, void *buffer, ks_message *why)
{
    memset(buffer, ks_poison_byte(operand->dtype), operand->count * sizeof(float));
    return KS_OK;
}

static ks_status scan(void *device, const ks_operand *operand, const void *buffer,
                      int64_t *bad_count, ks_message *why)
{
    *bad_count = 0;
    for (int64_t i = 0; i < operand->count; i++)
        *bad_count += !isfinite(((const float *)buffer)[i]);
    return KS_OK;
}

static ks_status gather(void *device, const ks_operand *operand, const void *buffer,
                        const int64_t *indices, int64_t count, double *values, ks_message *why)
{
    for (int64_t i = 0; i < count; i++)
        values[i] = ((const float *)buffer)[indices[i]];
    return KS_OK;
}

static void sense(void *device, bool energy, ks_sensors *sensors)
{
    sensors->clock_mhz = 900;
    sensors->throttled = 1;
}

static bool slowed;

static bool is_slowed(void *device)
{
    return slowed;
}

/* An odd wait slows the process for good. */
static ks_status prepare_wait(ks_task *task, void *const *operands, void *stream)
{
    snprintf(task->remark.text, sizeof task->remark.text, "%d %d", slowed, getpid());
    slowed |= ks_int(&task->problem->params, "us") % 2;
    return KS_OK;
}

static ks_status run_wait(ks_task *task, void *const *operands, void *stream)
{
    usleep(1);
    return KS_OK;
}

static const ks_backend backend = {sizeof(ks_backend), "plain",          "",
                                   count_devices,      describe_device,  open_device,
                                   .alloc = alloc,     .free = release,  .copy = copy,
                                   .fill = fill,       .poison = poison, .scan = scan,
                                   .gather = gather,   .sense = sense,   .is_slowed = is_slowed};
static const ks_op op = {sizeof(ks_op),         "sum", "adds", 1, params, .describe = describe,
                         .reference = reference};
static const ks_impl on_cpu = {sizeof(ks_impl), "add", "sum", "cpu", .run = add};
static const ks_impl on_own = {sizeof(ks_impl), "add", "sum", "plain", .run = add};
static const ks_impl slows = {sizeof(ks_impl),         "slows",        "wait", "plain",
                              .prepare = prepare_wait, .run = run_wait};

static const ks_op *const ops[] = {&op, NULL};
static const ks_backend *const backends[] = {&backend, NULL};
static const ks_impl *const impls[] = {&on_cpu, &on_own, &slows, NULL};

KS_MODULE(.ops = ops, .backends = backends, .impls = impls);
