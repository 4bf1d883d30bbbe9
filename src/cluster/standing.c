#include "cluster/standing.h"

typedef struct {
    const KsDevice *device;
    int strikes;
    gboolean failed_last, retired;
} Health;

/* What the devices of one model made of one case. */
typedef struct {
    const KsCase *spec;
    const char *model;
    const Health *witness; /* the first that passed */
    GSList *suspects;      /* Health, of those that failed before that */
} Evidence;

struct KsStanding {
    KsBlame blame;
    void *data;
    GHashTable *health;   /* by UUID */
    GHashTable *evidence; /* a set */
};

static guint evidence_hash(const void *key)
{
    const Evidence *evidence = key;
    return g_direct_hash(evidence->spec) ^ g_str_hash(evidence->model);
}

static gboolean evidence_equal(const void *a, const void *b)
{
    const Evidence *x = a, *y = b;
    return x->spec == y->spec && g_str_equal(x->model, y->model);
}

static void evidence_free(void *data)
{
    g_slist_free(((Evidence *)data)->suspects);
    g_free(data);
}

KsStanding *ks_standing_new(KsBlame blame, void *data)
{
    KsStanding *standing = g_new(KsStanding, 1);
    *standing =
        (KsStanding){blame, data, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
                     g_hash_table_new_full(evidence_hash, evidence_equal, evidence_free, NULL)};
    return standing;
}

void ks_standing_free(KsStanding *standing)
{
    g_hash_table_unref(standing->evidence);
    g_hash_table_unref(standing->health);
    g_free(standing);
}

static Health *health_of(const KsStanding *standing, const KsDevice *device)
{
    Health *health = g_hash_table_lookup(standing->health, device->uuid);
    if (!health) {
        health = g_memdup2(&(Health){device}, sizeof *health);
        g_hash_table_insert(standing->health, (char *)device->uuid, health);
    }
    return health;
}

static Evidence *evidence_of(KsStanding *standing, const KsCase *spec, const char *model)
{
    Evidence key = {spec, model}, *evidence = g_hash_table_lookup(standing->evidence, &key);
    if (!evidence) {
        evidence = g_memdup2(&key, sizeof key);
        g_hash_table_add(standing->evidence, evidence);
    }
    return evidence;
}

/* Verdicts can come late, after the device has passed other cases. Those do not retire it. */
static gboolean strike(KsStanding *standing, Health *health)
{
    if (health->retired)
        return FALSE;
    health->strikes += health->failed_last;
    health->retired = health->strikes >= KS_STRIKES_TO_RETIRE;
    standing->blame(health->device, health->retired, standing->data);
    return health->retired;
}

gboolean ks_standing_note(KsStanding *standing, const KsDevice *device, const KsCase *spec,
                          gboolean passed)
{
    Health *health = health_of(standing, device);
    Evidence *evidence = evidence_of(standing, spec, device->model);
    health->failed_last = !passed;
    if (passed) {
        health->strikes = 0;
        evidence->witness = evidence->witness ? evidence->witness : health;
    } else {
        evidence->suspects = g_slist_prepend(evidence->suspects, health);
    }
    if (!evidence->witness)
        return FALSE;
    gboolean retired = FALSE;
    for (GSList *link = evidence->suspects; link; link = link->next)
        retired |= link->data != evidence->witness && strike(standing, link->data);
    g_clear_slist(&evidence->suspects, NULL);
    return retired;
}

gboolean ks_standing_is_retired(const KsStanding *standing, const KsDevice *device)
{
    return health_of(standing, device)->retired;
}

gboolean ks_standing_failed_last(const KsStanding *standing, const KsDevice *device)
{
    return health_of(standing, device)->failed_last;
}
