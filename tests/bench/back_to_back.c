/* back_to_back SWEEP BACKEND SECONDS CASE_ID...
 *
 * Measures each case as `run` would. Then it runs the same kernel for SECONDS with nothing between
 * the calls, on 1 GiB of operands in turn, and divides the host's time by the calls. It prints a
 * line of CSV for each case. */
#include "executor/run_case.h"
#include "model/clock.h"
#include "registry/problem.h"
#include "sweep/sweep.h"

#define RING_BYTES 0x1p30
#define RECORDING_S 0.1

typedef struct {
    ks_task task;
    KsOpenDevice *device;
    const ks_impl *impl;
    KsProblem problem;
    KsBinding options;
    GPtrArray *buffers, *ring; /* all that was allocated; each set's operands, end to end */
    int64_t sets, calls;
} Loop;

static void *take(ks_task *task, int64_t bytes)
{
    Loop *loop = (Loop *)task;
    void *buffer = NULL;
    loop->device->backend->alloc(loop->device->handle, KS_DEVICE_MEMORY,
                                 bytes + 2L * KS_GUARD_BYTES, &buffer, &task->why);
    g_ptr_array_add(loop->buffers, buffer);
    return (char *)buffer + KS_GUARD_BYTES;
}

static ks_status enqueue(void *context)
{
    Loop *loop = context;
    for (int64_t call = 0; call < loop->calls; call++) {
        void **set = loop->ring->pdata + call % loop->sets * loop->problem.work.operand_count;
        KS_TRY(loop->impl->run(&loop->task, set, loop->device->stream));
    }
    return KS_OK;
}

static ks_status set_up(Loop *loop, const KsResult *row)
{
    const KsOpenDevice *device = loop->device;
    const ks_work *work = &loop->problem.work;
    ks_problem_init_from_case(&loop->problem, ks_registry_op(device->registry, row->spec.op),
                              &row->spec);
    KS_TRY(ks_problem_describe(&loop->problem, &loop->task.why));
    ks_binding_init(&loop->options, loop->impl->options);
    loop->task = (ks_task){&loop->problem.problem, work, loop->options.view, 1, .scratch = take};
    loop->sets = (int64_t)ceil(RING_BYTES / work->byte_count);
    loop->calls = loop->sets * (int64_t)ceil(RECORDING_S / row->time_s / loop->sets);
    for (int64_t i = 0; i < loop->sets * work->operand_count; i++) {
        const ks_operand *operand = work->operands[i % work->operand_count];
        g_ptr_array_add(loop->ring, take(&loop->task, ks_operand_bytes(operand)));
        KS_TRY(
            device->backend->fill(device->handle, operand, loop->ring->pdata[i], &loop->task.why));
    }
    return loop->impl->prepare(&loop->task, loop->ring->pdata, device->stream);
}

static ks_status run_loop(Loop *loop, const KsResult *row, double duration_s)
{
    const ks_backend *backend = loop->device->backend;
    void *handle = loop->device->handle, *recording = NULL;
    ks_message *why = &loop->task.why;
    double unused_s = 0, calls = 0;
    KS_TRY(set_up(loop, row));
    KS_TRY(backend->record(handle, enqueue, loop, &recording, why));
    KS_TRY(backend->replay(handle, recording, &unused_s, why));
    double start_s = ks_unix_time_s();
    for (; ks_unix_time_s() < start_s + duration_s; calls += loop->calls)
        KS_TRY(backend->replay(handle, recording, &unused_s, why));
    double end_s = ks_unix_time_s();
    printf("%s,%g,%g,%g,%.3f,%.3f,%d\n", row->spec.case_id, row->time_s, row->power_w,
           (end_s - start_s) / calls, start_s, end_s,
           g_str_equal(row->algorithm, loop->task.algorithm.text));
    fflush(stdout);
    backend->forget(handle, recording);
    loop->impl->release(&loop->task);
    return KS_OK;
}

static void compare(KsOpenDevice *device, const KsCase *spec, double duration_s)
{
    g_autoptr(KsResult) row = ks_result_new(spec);
    ks_run_case(device, NULL, row);
    g_assert_cmpstr(row->status, ==, "ok");
    g_autoptr(GPtrArray) buffers = g_ptr_array_new(), ring = g_ptr_array_new();
    const KsImplEntry *entry =
        ks_registry_impl(device->registry, spec->op, spec->backend, spec->impl);
    Loop loop = {
        .device = device, .impl = ks_impl_load(entry, NULL), .buffers = buffers, .ring = ring};
    if (run_loop(&loop, row, duration_s) != KS_OK)
        g_error("%s", loop.task.why.text);
    for (guint i = 0; i < buffers->len; i++)
        device->backend->free(device->handle, KS_DEVICE_MEMORY, buffers->pdata[i]);
}

int main(int argc, char **argv)
{
    g_assert_cmpint(argc, >, 4);
    g_autoptr(KsRegistry) registry = ks_registry_new(KS_TEST_MODULE_DIR, NULL, NULL);
    g_autoptr(KsSweep) sweep =
        ks_sweep_read(registry, argv[1], (const char *[]){NULL}, KS_DEFAULT_MAX_CASES, NULL);
    g_autoptr(GPtrArray) cases = ks_sweep_expand(sweep, (const char *[]){argv[2], NULL}, NULL);
    ks_device first = {0};
    const ks_backend *backend = ks_backend_load(ks_registry_backend(registry, argv[2]), NULL);
    g_assert_cmpint(backend->describe(0, &first, &(ks_message){""}), ==, KS_OK);
    KsOpenDevice *device = ks_device_open(registry, argv[2], first.uuid, 1, G_MAXINT64);
    puts("case_id,time_s,power_w,peer_s,start,end,same_kernel");
    for (guint i = 0; i < cases->len; i++) {
        const KsCase *spec = cases->pdata[i];
        if (g_strv_contains((const char *const *)argv + 4, spec->case_id))
            compare(device, spec, g_ascii_strtod(argv[3], NULL));
    }
    ks_device_close(device);
    return 0;
}
