#include "cluster/match.h"

typedef struct {
    const int *fit;
    int things;
    int *choice; /* by taker */
    int *owner;  /* by thing */
    gboolean *tried;
} Matcher;

/* The best thing with the fewest users, among those that have fewer than `limit`. */
static int best_thing(const Matcher *matcher, int taker, const int *users, int limit)
{
    const int *fit = matcher->fit + (gsize)taker * matcher->things;
    int best = -1;
    for (int thing = 0; thing < matcher->things; thing++)
        if (fit[thing] > 0 && users[thing] < limit &&
            (best < 0 || users[thing] < users[best] ||
             (users[thing] == users[best] && fit[thing] > fit[best])))
            best = thing;
    return best;
}

/* Takes a free thing, or one whose owner can move to another. */
static gboolean find_own(Matcher *matcher, int taker, int *users)
{
    int thing = best_thing(matcher, taker, users, 1);
    for (int taken = 0; thing < 0 && taken < matcher->things; taken++) {
        if (matcher->fit[(gsize)taker * matcher->things + taken] == 0 || matcher->tried[taken])
            continue;
        matcher->tried[taken] = TRUE;
        if (find_own(matcher, matcher->owner[taken], users))
            thing = taken;
    }
    if (thing < 0)
        return FALSE;
    matcher->choice[taker] = thing;
    matcher->owner[thing] = taker;
    users[thing] = 1;
    return TRUE;
}

int *ks_match(const int *fit, int takers, int things, gboolean share)
{
    g_autofree int *owner = g_new0(int, things + 1), *users = g_new0(int, things + 1);
    g_autofree gboolean *tried = g_new(gboolean, things + 1);
    Matcher matcher = {fit, things, g_new(int, takers), owner, tried};
    for (int taker = 0; taker < takers; taker++) {
        memset(tried, 0, things * sizeof *tried);
        matcher.choice[taker] = -1;
        find_own(&matcher, taker, users);
    }
    for (int taker = 0; share && taker < takers; taker++) {
        if (matcher.choice[taker] >= 0)
            continue;
        matcher.choice[taker] = best_thing(&matcher, taker, users, G_MAXINT);
        if (matcher.choice[taker] >= 0)
            users[matcher.choice[taker]]++;
    }
    return matcher.choice;
}
