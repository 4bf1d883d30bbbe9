#include "model/foreign_names.h"

#include "model/suggest.h"

typedef struct {
    const char *pattern, *advice;
} Entry;

/* A library's prefix, ScaLAPACK's p and BLAS's letter for the type; then the routine, and whatever
 * marks its variant. */
#define ROUTINE                                                                                    \
    "^(?:.*?[_.:]|(?:cu|hip|roc)(?:blas|solver|sparse)(?:dn)?)?\?p?(?:([sdczh])_?)?\?(?:%s)"       \
    "(?:_.*|\\d.*|ex|(?:strided)?batch\\w*)?$"

static const Entry routines[] = {
    {"gem[mv]|b?mm", "write op=matmul"},
    {"ge(tr[fs]|sv)|lu|solve", "write op=solve"},
    {"(sy|he)ev[drxj]?|eig(vals)?h", "write op=eigh"},
    {"(csr)?mv", "the nearest is op=spmv"},
    {"axpb?y|scal", "the nearest is op=triad"},
    {"(tr|sy|he)(sm|mm|rk|r2k)", "the nearest is op=matmul"},
    {"po(tr[fs]|sv)|getri|geqrf|cholesky|qr", "the nearest is op=solve"},
    {"(sy|he)gv[dx]?|ge(ev|svd|sdd)|svd", "the nearest is op=eigh"},
};

/* These two match the whole of a name's letters and digits. */
static const Entry benchmarks[] = {
    {"x?hpl|linpack", "write op=solve dtype=f64"},
    {"x?hpcg", "the nearest is op=spmv dtype=f64"},
    {"(babel)?stream(triad)?", "write op=triad dtype=f64"},
    {"gups|randomaccess", "the nearest is op=gather dtype=f64"},
    {"latmemrd|pointerchas(e|ing)|(mem(ory)?)?latency", "write op=gather dependent=true"},
    {"osu(latency|(bi)?bw)?|(imb)?pingpong", "write op=send_recv"},
};

#define EACH_PART ", the type of each part, and complex=true; fft needs only the type"

static const Entry dtypes[] = {
    {"z|c(omplex)?128|complex16|c(omplex)?(double|fp?64|float64)|(double|f64)c(omplex)?|(cuda)?"
     "c64f",
     "write dtype=f64" EACH_PART},
    {"c(omplex)?64|c|c(omplex)?(float|single|fp?32|float32)|(float|f32)c(omplex)?|(cuda)?c32f",
     "write dtype=f32" EACH_PART},
    {"c(omplex)?32|c(omplex)?(half|fp?16)", "write dtype=f16" EACH_PART},
    {"(std)?complex.*", "write dtype=f64 or dtype=f32" EACH_PART},
    {"d|real8|real64|doubleprecision|(cuda)?r64f|f64r", "write dtype=f64"},
    {"s|real4|real32|(cuda)?r32f|f32r", "write dtype=f32"},
};

static char *advice_for(const char *typed, const Entry *entries, size_t count)
{
    KsLetters letters = ks_letters_of(typed);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *whole = g_strdup_printf("^(%s)$", entries[i].pattern);
        if (g_regex_match_simple(whole, letters.text, 0, 0))
            return g_strdup(entries[i].advice);
    }
    return NULL;
}

static const char *words_for_type(char letter)
{
    static const char *const words[128] = {['s'] = " dtype=f32",
                                           ['d'] = " dtype=f64",
                                           ['h'] = " dtype=f16",
                                           ['c'] = " dtype=f32 complex=true",
                                           ['z'] = " dtype=f64 complex=true"};
    return words[(int)g_ascii_tolower(letter)];
}

char *ks_explain_foreign_op(const char *typed)
{
    if (strlen(typed) > KS_MAX_LETTERS)
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(routines); i++) {
        g_autofree char *pattern = g_strdup_printf(ROUTINE, routines[i].pattern);
        g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
        g_autoptr(GMatchInfo) match = NULL;
        if (!g_regex_match(regex, typed, 0, &match))
            continue;
        g_autofree char *letter = g_match_info_fetch(match, 1);
        const char *advice = routines[i].advice, *type = letter ? words_for_type(*letter) : NULL;
        gboolean is_real = g_str_has_suffix(advice, "spmv") || g_str_has_suffix(advice, "triad");
        return g_strdup_printf("%s%.*s", advice, is_real ? (int)strlen(" dtype=f64") : G_MAXINT,
                               type ? type : "");
    }
    return advice_for(typed, benchmarks, G_N_ELEMENTS(benchmarks));
}

char *ks_explain_foreign_dtype(const char *typed)
{
    return advice_for(typed, dtypes, G_N_ELEMENTS(dtypes));
}
