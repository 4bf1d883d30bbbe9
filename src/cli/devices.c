#include "cli/commands.h"
#include "run/advice.h"
#include "run/launch.h"
#include "view/export.h"
#include "view/layout.h"

/* A row of /devices, with who has it. */
typedef struct {
    KsDevice device;
    int64_t rank, shared;
} Row;

static const KsField row_fields[] = {
    {"rank", offsetof(Row, rank), {KS_INTEGER}},
    {"shared", offsetof(Row, shared), {KS_FLAG}},
};

static void export_devices(KsFormat format, const GPtrArray *devices)
{
    g_autoptr(GArray) columns = ks_columns_new(&ks_device_schema);
    for (size_t i = 0; i < G_N_ELEMENTS(row_fields); i++)
        ks_columns_add_field(columns, &row_fields[i]);
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(g_free);
    KS_FOR_EACH (const KsAssignedDevice, assigned, devices)
        g_ptr_array_add(rows, KS_NEW(Row, assigned->device, assigned->rank, assigned->shared));
    ks_export(format, columns, rows);
}

static void print_devices(const GPtrArray *devices)
{
    g_autoptr(KsLayout) layout = ks_layout_new();
    ks_layout_add_columns(layout, TRUE, "rank", NULL);
    ks_layout_add_columns(layout, FALSE, "host", "backend", "model", "cpus", NULL);
    ks_layout_add_columns(layout, TRUE, "GiB", NULL);
    ks_layout_add_columns(layout, FALSE, "uuid", "", NULL);
    KS_FOR_EACH (const KsAssignedDevice, assigned, devices) {
        const KsDevice *device = &assigned->device;
        ks_layout_add_printf(layout, "%d", assigned->rank);
        ks_layout_add(layout, device->host);
        ks_layout_add(layout, device->backend);
        ks_layout_add(layout, device->model);
        ks_layout_add(layout, device->cpus);
        ks_layout_add_number(layout, device->memory_bytes / 0x1p30);
        ks_layout_add(layout, device->uuid);
        ks_layout_add(layout, assigned->shared ? "shared" : "");
    }
    ks_layout_print(layout);
}

static int list_devices(const KsLaunch *launch, const KsOptions *options)
{
    if (options->format.integer == KS_FORMAT_TABLE)
        print_devices(launch->fleet->assigned);
    else
        export_devices(options->format.integer, launch->fleet->assigned);
    fflush(stdout);
    g_autoptr(GPtrArray) backends = g_ptr_array_new();
    KS_FOR_EACH (const KsBackendEntry, backend, options->request.registry->backends)
        if (!g_str_equal(backend->name, KS_TORCH_BACKEND) ||
            ks_fleet_found(launch->fleet, backend->name) > 0)
            g_ptr_array_add(backends, (char *)backend->name);
    ks_advise(launch->request, launch->job, launch->fleet, backends);
    ks_advise_on_collectives(launch->fleet, backends);
    return launch->expectations_met ? KS_EXIT_OK : KS_EXIT_FAILED;
}

int ks_command_devices(KsOptions *options, GError **error)
{
    options->request.gpu_search = KS_SEARCH_ANY;
    KsLaunch launch;
    if (ks_launch_begin(&launch, &options->request, error))
        launch.exit_code = list_devices(&launch, options);
    return ks_launch_end(&launch);
}
