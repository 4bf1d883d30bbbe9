/* The values of one key: single ones, lists and ranges. A range is never written out, so a
 * series can be counted and searched whatever its size. */
#pragma once

#include "keys/node.h"
#include "model/value.h"

typedef enum {
    KS_FORM_PARAM,     /* as `param` says */
    KS_FORM_OR_AUTO,   /* the same, or "auto", which is -1 */
    KS_FORM_INTERVAL,  /* the same, or a size or fraction; a range with no step is an interval */
    KS_FORM_DTYPE,     /* gives the canonical name */
    KS_FORM_NAME,      /* any text */
    KS_FORM_FREE_TEXT, /* any text, even none, or a range of integers */
} KsForm;

/* How a key's text is read. `param.name` is the key, for messages. */
typedef struct {
    KsForm form;
    ks_param param;
} KsSyntax;

typedef struct {
    KsValue first;
    ks_value step; /* of an interval, its end */
    int64_t count; /* 0 for an interval */
    gboolean multiplies;
} KsRange;

typedef struct {
    KsRange *ranges;
    int range_count;
    int64_t count; /* at least 1, and sticking at INT64_MAX */
} KsSeries;

gboolean ks_series_parse(KsSeries *series, const KsSyntax *syntax, const KsNode *node,
                         GError **error);
void ks_series_clear(KsSeries *series);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KsSeries, ks_series_clear)

/* The two halves of parsing. The first visits the text of each value and range, and puts location
 * and key before a visit's error. The second adds one such text, or else nothing. */
typedef gboolean (*KsTextVisit)(const char *text, void *context, GError **error);
gboolean ks_each_value_text(const KsSyntax *syntax, const KsNode *node, KsTextVisit visit,
                            void *context, GError **error);
gboolean ks_series_add(KsSeries *series, const KsSyntax *syntax, const char *text, GError **error);

/* Texts match in any letter case, and numbers in any of their types. */
gboolean ks_series_has(const KsSeries *series, KsValue value);
#define ks_series_has_text(series, word) ks_series_has(series, (KsValue){KS_TEXT, .text = (word)})

/* Starts zeroed. After the last value, `next` returns FALSE and is back at the first. */
typedef struct {
    int range;
    int64_t index;
} KsCursor;

KsValue ks_series_at(const KsSeries *series, KsCursor cursor);
gboolean ks_series_next(const KsSeries *series, KsCursor *cursor);

static inline int64_t ks_plus(int64_t a, int64_t b)
{
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}
