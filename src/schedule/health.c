#include "schedule/health.h"

typedef struct {
    const KsDevice *device;
    int faults, hung_groups;
    const char *last_hung_group;
    gboolean failed_last, retired;
} DeviceHealth;

/* What the devices of one model made of one case. */
typedef struct {
    const DeviceHealth *passed_on; /* the first that passed */
    GSList *suspects;              /* DeviceHealth, of those that failed before that */
} Evidence;

struct KsHealth {
    GHashTable *devices;  /* by UUID */
    GHashTable *evidence; /* by case and model */
    gboolean has_group_passed;
    GQueue faulty; /* KsDevice, not yet taken */
};

static void evidence_free(void *data)
{
    g_slist_free(((Evidence *)data)->suspects);
    g_free(data);
}

KsHealth *ks_health_new(void)
{
    return KS_NEW(KsHealth, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
                  g_hash_table_new_full(g_str_hash, g_str_equal, g_free, evidence_free));
}

void ks_health_free(KsHealth *health)
{
    g_hash_table_unref(health->evidence);
    g_hash_table_unref(health->devices);
    g_queue_clear(&health->faulty);
    g_free(health);
}

static DeviceHealth *state_of(const KsHealth *health, const KsDevice *device)
{
    DeviceHealth *state = g_hash_table_lookup(health->devices, device->uuid);
    if (!state) {
        state = KS_NEW(DeviceHealth, device);
        g_hash_table_insert(health->devices, (char *)device->uuid, state);
    }
    return state;
}

static Evidence *evidence_of(KsHealth *health, const KsCase *spec, const char *model)
{
    g_autofree char *key = g_strdup_printf("%p %s", (const void *)spec, model);
    Evidence *evidence = g_hash_table_lookup(health->evidence, key);
    if (!evidence)
        g_hash_table_insert(health->evidence, g_steal_pointer(&key),
                            evidence = g_new0(Evidence, 1));
    return evidence;
}

/* A fault can be shown late, after the device has passed other cases. Those do not retire it. */
static gboolean count_fault(KsHealth *health, DeviceHealth *state)
{
    if (state->retired)
        return FALSE;
    state->faults += state->failed_last;
    state->retired = state->faults >= KS_FAULTS_TO_RETIRE;
    g_queue_push_tail(&health->faulty, (void *)state->device);
    return state->retired;
}

gboolean ks_health_add_outcome(KsHealth *health, const KsDevice *device, const KsCase *spec,
                               gboolean passed)
{
    DeviceHealth *state = state_of(health, device);
    Evidence *evidence = evidence_of(health, spec, device->model);
    state->failed_last = !passed;
    if (passed) {
        state->faults = 0;
        evidence->passed_on = evidence->passed_on ? evidence->passed_on : state;
    } else {
        evidence->suspects = g_slist_prepend(evidence->suspects, state);
    }
    if (!evidence->passed_on)
        return FALSE;
    gboolean retired = FALSE;
    for (GSList *link = evidence->suspects; link; link = link->next)
        retired |= link->data != evidence->passed_on && count_fault(health, link->data);
    g_clear_slist(&evidence->suspects, NULL);
    return retired;
}

gboolean ks_health_add_group_outcome(KsHealth *health, const KsDevice *device, const KsResult *row)
{
    DeviceHealth *state = state_of(health, device);
    if (ks_result_status(row) == KS_OK) {
        health->has_group_passed = TRUE;
        state->hung_groups = 0;
    } else if (ks_result_status(row) == KS_TIMEOUT && !*row->at_fault) {
        state->hung_groups += g_strcmp0(state->last_hung_group, row->members) != 0;
        state->last_hung_group = row->members;
    }
    return health->has_group_passed && state->hung_groups >= KS_FAULTS_TO_RETIRE;
}

void ks_health_retire(KsHealth *health, const KsDevice *device)
{
    state_of(health, device)->retired = TRUE;
}

const KsDevice *ks_health_take_faulty(KsHealth *health)
{
    return g_queue_pop_head(&health->faulty);
}

gboolean ks_health_is_retired(const KsHealth *health, const KsDevice *device)
{
    return state_of(health, device)->retired;
}

gboolean ks_health_failed_last(const KsHealth *health, const KsDevice *device)
{
    return state_of(health, device)->failed_last;
}
