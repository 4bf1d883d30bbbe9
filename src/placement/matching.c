#include "placement/matching.h"

typedef struct {
    const int *fit;
    int things;
    int *choice; /* by taker */
    int *owner;  /* by thing */
    gboolean *tried;
} Matching;

/* The best thing with the fewest users, among those that have fewer than `limit`. */
static int best_thing(const Matching *matching, int taker, const int *users, int limit)
{
    const int *fit = matching->fit + (gsize)taker * matching->things;
    int best = -1;
    for (int thing = 0; thing < matching->things; thing++)
        if (fit[thing] > 0 && users[thing] < limit &&
            (best < 0 || users[thing] < users[best] ||
             (users[thing] == users[best] && fit[thing] > fit[best])))
            best = thing;
    return best;
}

/* Takes a free thing, or one whose owner can move to another. */
static gboolean find_own(Matching *matching, int taker, int *users)
{
    int thing = best_thing(matching, taker, users, 1);
    for (int taken = 0; thing < 0 && taken < matching->things; taken++) {
        if (matching->fit[(gsize)taker * matching->things + taken] == 0 || matching->tried[taken])
            continue;
        matching->tried[taken] = TRUE;
        if (find_own(matching, matching->owner[taken], users))
            thing = taken;
    }
    if (thing < 0)
        return FALSE;
    matching->choice[taker] = thing;
    matching->owner[thing] = taker;
    users[thing] = 1;
    return TRUE;
}

int *ks_match(const int *fit, int takers, int things, gboolean share)
{
    g_autofree int *owner = g_new0(int, things + 1), *users = g_new0(int, things + 1);
    g_autofree gboolean *tried = g_new(gboolean, things + 1);
    Matching matching = {fit, things, g_new(int, takers), owner, tried};
    for (int taker = 0; taker < takers; taker++) {
        memset(tried, 0, things * sizeof *tried);
        matching.choice[taker] = -1;
        find_own(&matching, taker, users);
    }
    for (int taker = 0; share && taker < takers; taker++) {
        if (matching.choice[taker] >= 0)
            continue;
        matching.choice[taker] = best_thing(&matching, taker, users, G_MAXINT);
        if (matching.choice[taker] >= 0)
            users[matching.choice[taker]]++;
    }
    return matching.choice;
}
