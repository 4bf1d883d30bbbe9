#include "cluster/allot.h"

typedef struct {
    const int *fit;
    int things;
    int *choice; /* by taker */
    int *owner;  /* by thing */
    gboolean *tried;
} Allotment;

/* The best thing with the fewest users, among those that have fewer than `limit`. */
static int best_thing(const Allotment *allotment, int taker, const int *users, int limit)
{
    const int *fit = allotment->fit + (gsize)taker * allotment->things;
    int best = -1;
    for (int thing = 0; thing < allotment->things; thing++)
        if (fit[thing] > 0 && users[thing] < limit &&
            (best < 0 || users[thing] < users[best] ||
             (users[thing] == users[best] && fit[thing] > fit[best])))
            best = thing;
    return best;
}

/* Takes a free thing, or one whose owner can move to another. */
static gboolean find_own(Allotment *allotment, int taker, int *users)
{
    int thing = best_thing(allotment, taker, users, 1);
    for (int taken = 0; thing < 0 && taken < allotment->things; taken++) {
        if (allotment->fit[(gsize)taker * allotment->things + taken] == 0 ||
            allotment->tried[taken])
            continue;
        allotment->tried[taken] = TRUE;
        if (find_own(allotment, allotment->owner[taken], users))
            thing = taken;
    }
    if (thing < 0)
        return FALSE;
    allotment->choice[taker] = thing;
    allotment->owner[thing] = taker;
    users[thing] = 1;
    return TRUE;
}

int *ks_allot(const int *fit, int takers, int things, gboolean share)
{
    g_autofree int *owner = g_new0(int, things + 1), *users = g_new0(int, things + 1);
    g_autofree gboolean *tried = g_new(gboolean, things + 1);
    Allotment allotment = {fit, things, g_new(int, takers), owner, tried};
    for (int taker = 0; taker < takers; taker++) {
        memset(tried, 0, things * sizeof *tried);
        allotment.choice[taker] = -1;
        find_own(&allotment, taker, users);
    }
    for (int taker = 0; share && taker < takers; taker++) {
        if (allotment.choice[taker] >= 0)
            continue;
        allotment.choice[taker] = best_thing(&allotment, taker, users, G_MAXINT);
        if (allotment.choice[taker] >= 0)
            users[allotment.choice[taker]]++;
    }
    return allotment.choice;
}
