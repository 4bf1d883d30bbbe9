#include "model/suggest.h"

#include "model/value.h"

#define MIN_PREFIX 3

KsLetters ks_letters_of(const char *name)
{
    KsLetters letters = {0};
    for (int count = 0; *name && count < KS_MAX_LETTERS; name++)
        if (g_ascii_isalnum(*name))
            letters.text[count++] = g_ascii_tolower(*name);
    return letters;
}

/* Insertions, deletions, changes, and swaps of neighbours. */
static int count_edits(const char *a, int a_length, const char *b, int b_length)
{
    int edits[KS_MAX_LETTERS + 1][KS_MAX_LETTERS + 1] = {0};
    for (int i = 0; i <= a_length; i++) {
        for (int j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = i + j;
                continue;
            }
            int best = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
            best = MIN(best, edits[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    }
    return edits[a_length][b_length];
}

/* G_MAXINT unless about a third of the letters or fewer differ, or one name starts the other. */
static int distance(const char *typed, const char *name)
{
    KsLetters a = ks_letters_of(typed), b = ks_letters_of(name);
    int a_length = strlen(a.text), b_length = strlen(b.text);
    int shorter = MIN(a_length, b_length), longer = MAX(a_length, b_length);
    int edits = count_edits(a.text, a_length, b.text, b_length);
    gboolean prefix = shorter >= MIN_PREFIX && memcmp(a.text, b.text, shorter) == 0;
    return prefix || edits <= (longer + 1) / 3 ? edits : G_MAXINT;
}

const char *ks_nearest(const char *typed, const char *const *names)
{
    const char *nearest = NULL;
    for (int least = G_MAXINT; *names; names++) {
        int edits = distance(typed, *names);
        if (edits < least) {
            least = edits;
            nearest = *names;
        }
    }
    return nearest;
}

const char *ks_suggest(const char *typed, const char *const *names)
{
    const char *nearest = ks_nearest(typed, names);
    if (nearest)
        return ks_intern_printf("did you mean \"%s\"?", nearest);
    g_autofree char *list = g_strjoinv(", ", (char **)names);
    return *names ? ks_intern_printf("choose from %s", list) : "there are none";
}
