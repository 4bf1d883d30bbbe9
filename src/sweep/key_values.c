#include "sweep/key_values.h"

#include "model/fault.h"
#include "model/scalar.h"

/* 0.1..0.3/0.1 must reach its end although 0.1 is not exact. */
#define STEP_SLACK 1e-9

static gboolean is_numeric(const KsDomain *domain)
{
    return domain->form <= KS_FORM_INTERVAL && domain->param.type != KS_BOOL &&
           domain->param.type != KS_CHOICE;
}

/* A column of results has no unit to go by, so an interval's numbers may have any. */
static gboolean parse_scalar(KsForm form, const ks_param *param, const char *text, ks_value *value,
                             GError **error)
{
    static const ks_param size = {.type = KS_INT}, fraction = {.type = KS_FRACTION};
    if (form != KS_FORM_INTERVAL)
        return ks_scalar_parse(param, text, value, error);
    /* 16M is not meant as minutes, nor is 1.000 a safe way to write a whole number. */
    gboolean is_doubtful =
        g_str_has_suffix(text, "M") || (param->type == KS_REAL && ks_may_be_thousands(text));
    if (!ks_scalar_parse(&size, text, value, is_doubtful ? error : NULL))
        return !is_doubtful && (ks_scalar_parse(&fraction, text, value, NULL) ||
                                ks_scalar_parse(param, text, value, error));
    value->real = (double)value->integer;
    return TRUE;
}

static gboolean parse_value(const KsDomain *domain, const char *text, KsValue *value,
                            GError **error)
{
    ks_dtype dtype;
    ks_value parsed;
    if (!*text && domain->form != KS_FORM_FREE_TEXT)
        return ks_refuse(error, "a value is missing");
    if (domain->form >= KS_FORM_NAME) {
        *value = (KsValue){KS_TEXT, .text = ks_intern(text)};
    } else if (domain->form == KS_FORM_DTYPE) {
        if (!ks_dtype_parse(text, &dtype, error))
            return FALSE;
        *value = (KsValue){KS_TEXT, .text = ks_dtype_name(dtype)};
    } else if (domain->form == KS_FORM_OR_AUTO &&
               (g_ascii_strcasecmp(text, "auto") == 0 || g_str_equal(text, "-1"))) {
        *value = ks_value_none(KS_INTEGER);
    } else if (domain->param.type == KS_FRACTION && ks_dtype_parse(text, &dtype, NULL)) {
        return ks_refuse(error, "this key takes a fraction; the type %s goes under \"dtype\"",
                         text);
    } else {
        if (!parse_scalar(domain->form, &domain->param, text, &parsed, error))
            return FALSE;
        *value = ks_value_from_param(&domain->param, parsed);
    }
    return TRUE;
}

static gboolean count_integers(KsSpan *span, int64_t last, GError **error)
{
    int64_t first = span->first.integer, step = span->step.integer;
    if (!span->multiplies) {
        uint64_t steps = ((uint64_t)last - (uint64_t)first) / (uint64_t)step;
        span->count = (int64_t)MIN(steps, INT64_MAX - 1) + 1;
        return TRUE;
    }
    if (first < 1 || step < 2)
        return ks_refuse(error,
                         "a range that multiplies needs a start above 0 and a factor above 1");
    for (span->count = 1; first <= last / step; first *= step)
        span->count++;
    return TRUE;
}

/* How many steps `number` is from the span's start. */
static double real_position(const KsSpan *span, double number)
{
    return span->multiplies ? log(number / span->first.number) / log(span->step.real)
                            : (number - span->first.number) / span->step.real;
}

static gboolean count_reals(KsSpan *span, double last, GError **error)
{
    if (span->multiplies && (span->first.number <= 0 || span->step.real <= 1))
        return ks_refuse(error,
                         "a range that multiplies needs a start above 0 and a factor above 1");
    double steps = real_position(span, last) + STEP_SLACK;
    span->count = steps < 0x1p62 ? (int64_t)steps + 1 : INT64_MAX;
    return TRUE;
}

static gboolean parse_step(const KsDomain *domain, const char *text, KsSpan *span, GError **error)
{
    const ks_param *param = &domain->param;
    span->multiplies = *text && strchr("xX*", *text);
    gboolean whole = param->type == KS_INT;
    ks_param unlimited = {.type = span->multiplies && !whole ? KS_REAL : param->type,
                          .min = -INFINITY};
    KsForm form = span->multiplies ? KS_FORM_PARAM : domain->form;
    if (!parse_scalar(form, &unlimited, text + span->multiplies, &span->step, error))
        return FALSE;
    return (whole ? span->step.integer > 0 : span->step.real > 0) ||
           ks_refuse(error, "a range needs a step above 0");
}

/* FIRST..LAST, FIRST..LAST/STEP or FIRST..LAST/xFACTOR. Cuts `text` into pieces. */
static gboolean parse_range(const KsDomain *domain, char *text, KsSpan *span, GError **error)
{
    const ks_param *param = &domain->param;
    char *end = strstr(text, ".."), *step = strchr(end, '/');
    *end = '\0';
    end += 2;
    if (step)
        *step++ = '\0';
    if (*end == '.')
        return ks_refuse(error, "a range has two dots, as in 128..4096/x2");
    ks_value first, last;
    if (!parse_scalar(domain->form, param, g_strstrip(text), &first, error) ||
        !parse_scalar(domain->form, param, g_strstrip(end), &last, error))
        return FALSE;
    gboolean whole = param->type == KS_INT;
    if (whole ? first.integer > last.integer : first.real > last.real)
        return ks_refuse(error, "the range is empty; write it upwards, as %s..%s", end, text);

    *span = (KsSpan){ks_value_from_param(param, first), .step.integer = 1};
    if (step && !parse_step(domain, g_strstrip(step), span, error))
        return FALSE;
    if (whole)
        return count_integers(span, last.integer, error);
    if (step)
        return count_reals(span, last.real, error);
    span->step = last;
    return domain->form == KS_FORM_INTERVAL ||
           ks_refuse(error, "this range needs a step, as in %s..%s/x2", text, end);
}

static gboolean parse_span(const KsDomain *domain, const char *text, KsSpan *span, GError **error)
{
    static const KsDomain integers = {KS_FORM_PARAM, {.type = KS_INT}};
    gboolean free_range = domain->form == KS_FORM_FREE_TEXT && g_ascii_isdigit(*text) &&
                          !text[strspn(text, G_CSET_DIGITS "./xKMGTi")];
    if ((free_range || is_numeric(domain)) && strstr(text, "..")) {
        g_autofree char *pieces = g_strdup(text);
        return parse_range(free_range ? &integers : domain, pieces, span, error);
    }
    *span = (KsSpan){.count = 1};
    return parse_value(domain, text, &span->first, error);
}

gboolean ks_series_add(KsSeries *series, const KsDomain *domain, const char *text, GError **error)
{
    KsSpan span = {0};
    if (!parse_span(domain, text, &span, error))
        return FALSE;
    gboolean full = (series->span_count & (series->span_count - 1)) == 0;
    if (full)
        series->spans = g_renew(KsSpan, series->spans, MAX(1, 2 * series->span_count));
    series->spans[series->span_count++] = span;
    series->count = ks_plus(series->count, MAX(1, span.count));
    return TRUE;
}

static gboolean visit_pieces(const KsDomain *domain, const char *text, KsTextVisit visit,
                             void *context, GError **error)
{
    g_auto(GStrv) pieces = g_strsplit(text, ",", -1);
    for (char **piece = pieces; *piece; piece++) {
        /* 4,096 is not meant as 4 and 96. */
        if (piece > pieces && is_numeric(domain) && **piece == '0' &&
            strspn(*piece, G_CSET_DIGITS) == 3)
            return ks_refuse(error, "a comma makes a list, so write \"%s\" without thousands marks",
                             text);
        if (!visit(g_strstrip(*piece), context, error))
            return FALSE;
    }
    return TRUE;
}

gboolean ks_each_value_text(const KsDomain *domain, const KsNode *node, KsTextVisit visit,
                            void *context, GError **error)
{
    const char *key = domain->param.name;
    if (node->kind == KS_NODE_MAP)
        return ks_refuse_at(error, node->place, "%s takes a value, a list or a range, no mapping",
                            key);
    if (node->kind == KS_NODE_LIST) {
        for (int i = 0; i < node->count; i++)
            if (!ks_each_value_text(domain, node->items[i], visit, context, error))
                return FALSE;
        return node->count > 0 || ks_refuse_at(error, node->place, "%s: the list is empty", key);
    }
    gboolean splits = node->kind == KS_NODE_ARGUMENT ||
                      (node->kind == KS_NODE_TEXT && domain->form != KS_FORM_FREE_TEXT);
    return (splits && strchr(node->text, ',')
                ? visit_pieces(domain, node->text, visit, context, error)
                : visit(node->text, context, error)) ||
           ks_blame(error, node->place, key);
}

typedef struct {
    KsSeries *series;
    const KsDomain *domain;
} Parsing;

static gboolean add_text(const char *text, void *context, GError **error)
{
    const Parsing *parsing = context;
    return ks_series_add(parsing->series, parsing->domain, text, error);
}

gboolean ks_series_parse(KsSeries *series, const KsDomain *domain, const KsNode *node,
                         GError **error)
{
    *series = (KsSeries){0};
    if (ks_each_value_text(domain, node, add_text, &(Parsing){series, domain}, error))
        return TRUE;
    ks_series_clear(series);
    return FALSE;
}

void ks_series_clear(KsSeries *series)
{
    g_free(series->spans);
    *series = (KsSeries){0};
}

static KsValue span_at(const KsSpan *span, int64_t index)
{
    KsValue value = span->first;
    if (index == 0)
        return value;
    if (value.type == KS_NUMBER) {
        /* Rounded, so that a range gives the very numbers that a list would. */
        char text[G_ASCII_DTOSTR_BUF_SIZE];
        double number = span->multiplies ? value.number * pow(span->step.real, (double)index)
                                         : value.number + span->step.real * (double)index;
        value.number = g_ascii_strtod(g_ascii_formatd(text, sizeof text, "%.15g", number), NULL);
    } else if (span->multiplies) {
        while (index-- > 0)
            value.integer *= span->step.integer;
    } else {
        value.integer = (int64_t)((uint64_t)value.integer + (uint64_t)index * span->step.integer);
    }
    return value;
}

static gboolean span_has(const KsSpan *span, KsValue value)
{
    if (value.type == KS_TEXT || span->first.type == KS_TEXT)
        return value.type == span->first.type && ks_same_text(value.text, span->first.text);
    if (span->first.type == KS_NUMBER && value.type != KS_NUMBER)
        value.number = (double)value.integer;
    else if (span->first.type != KS_NUMBER && value.type == KS_NUMBER)
        return span->count == 1 && value.number == (double)span->first.integer;
    value.type = span->first.type;
    if (span->count == 1)
        return ks_value_equal(span->first, value);
    if (span->count == 0)
        return value.number >= span->first.number && value.number <= span->step.real;

    uint64_t index = 0;
    if (value.type == KS_NUMBER) {
        double position = round(real_position(span, value.number));
        index = position >= 0 && position < 0x1p62 ? (uint64_t)position : 0;
    } else if (span->multiplies) {
        for (int64_t rest = value.integer; rest > span->first.integer; rest /= span->step.integer)
            index++;
    } else {
        index = ((uint64_t)value.integer - (uint64_t)span->first.integer) / span->step.integer;
    }
    return index < (uint64_t)span->count && ks_value_equal(span_at(span, (int64_t)index), value);
}

gboolean ks_series_has(const KsSeries *series, KsValue value)
{
    for (int i = 0; i < series->span_count; i++)
        if (span_has(&series->spans[i], value))
            return TRUE;
    return FALSE;
}

KsValue ks_series_at(const KsSeries *series, KsCursor cursor)
{
    return span_at(&series->spans[cursor.span], cursor.index);
}

gboolean ks_series_next(const KsSeries *series, KsCursor *cursor)
{
    if (++cursor->index < series->spans[cursor->span].count)
        return TRUE;
    *cursor = (KsCursor){(cursor->span + 1) % series->span_count};
    return cursor->span > 0;
}
