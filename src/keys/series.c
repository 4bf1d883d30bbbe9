#include "keys/series.h"

#include "model/fault.h"
#include "model/scalar.h"

/* 0.1..0.3/0.1 must reach its end although 0.1 is not exact. */
#define STEP_SLACK 1e-9

static gboolean is_numeric(const KsSyntax *syntax)
{
    return syntax->form <= KS_FORM_INTERVAL && syntax->param.type != KS_BOOL &&
           ks_param_column_type(&syntax->param) != KS_TEXT;
}

/* A column of results has no unit to go by, so an interval's numbers may have any. */
static gboolean parse_scalar(KsForm form, const ks_param *param, const char *text, ks_value *value,
                             GError **error)
{
    static const ks_param size = {.type = KS_INT}, fraction = {.type = KS_FRACTION};
    if (form != KS_FORM_INTERVAL)
        return ks_scalar_parse(param, text, value, error);
    /* 16M is not meant as minutes, nor is 1.000 a safe way to write a whole number. */
    gboolean is_ambiguous =
        g_str_has_suffix(text, "M") || (param->type == KS_REAL && ks_may_be_thousands(text));
    if (!ks_scalar_parse(&size, text, value, is_ambiguous ? error : NULL))
        return !is_ambiguous && (ks_scalar_parse(&fraction, text, value, NULL) ||
                                 ks_scalar_parse(param, text, value, error));
    value->real = (double)value->integer;
    return TRUE;
}

static gboolean parse_value(const KsSyntax *syntax, const char *text, KsValue *value,
                            GError **error)
{
    ks_dtype dtype;
    ks_value parsed;
    if (!*text && syntax->form != KS_FORM_FREE_TEXT)
        return ks_refuse(error, "a value is missing");
    if (syntax->form >= KS_FORM_NAME) {
        *value = (KsValue){KS_TEXT, .text = ks_intern(text)};
    } else if (syntax->form == KS_FORM_DTYPE) {
        if (!ks_dtype_parse(text, &dtype, error))
            return FALSE;
        *value = (KsValue){KS_TEXT, .text = ks_dtype_name(dtype)};
    } else if (syntax->form == KS_FORM_OR_AUTO &&
               (g_ascii_strcasecmp(text, "auto") == 0 || g_str_equal(text, "-1"))) {
        *value = ks_value_none(KS_INTEGER);
    } else if (syntax->param.type == KS_FRACTION && ks_dtype_parse(text, &dtype, NULL)) {
        return ks_refuse(error, "this key takes a fraction; the type %s goes under \"dtype\"",
                         text);
    } else {
        if (!parse_scalar(syntax->form, &syntax->param, text, &parsed, error))
            return FALSE;
        *value = ks_value_from_param(&syntax->param, parsed);
    }
    return TRUE;
}

static gboolean count_integers(KsRange *range, int64_t last, GError **error)
{
    int64_t first = range->first.integer, step = range->step.integer;
    if (!range->multiplies) {
        uint64_t steps = ((uint64_t)last - (uint64_t)first) / (uint64_t)step;
        range->count = (int64_t)MIN(steps, INT64_MAX - 1) + 1;
        return TRUE;
    }
    if (first < 1 || step < 2)
        return ks_refuse(error,
                         "a range that multiplies needs a start above 0 and a factor above 1");
    for (range->count = 1; first <= last / step; first *= step)
        range->count++;
    return TRUE;
}

/* How many steps `number` is from the range's start. */
static double real_position(const KsRange *range, double number)
{
    return range->multiplies ? log(number / range->first.number) / log(range->step.real)
                             : (number - range->first.number) / range->step.real;
}

static gboolean count_reals(KsRange *range, double last, GError **error)
{
    if (range->multiplies && (range->first.number <= 0 || range->step.real <= 1))
        return ks_refuse(error,
                         "a range that multiplies needs a start above 0 and a factor above 1");
    double steps = real_position(range, last) + STEP_SLACK;
    range->count = steps < 0x1p62 ? (int64_t)steps + 1 : INT64_MAX;
    return TRUE;
}

static gboolean parse_step(const KsSyntax *syntax, const char *text, KsRange *range, GError **error)
{
    const ks_param *param = &syntax->param;
    range->multiplies = *text && strchr("xX*", *text);
    gboolean whole = param->type == KS_INT;
    ks_param unlimited = {.type = range->multiplies && !whole ? KS_REAL : param->type,
                          .min = -INFINITY};
    KsForm form = range->multiplies ? KS_FORM_PARAM : syntax->form;
    if (!parse_scalar(form, &unlimited, text + range->multiplies, &range->step, error))
        return FALSE;
    return (whole ? range->step.integer > 0 : range->step.real > 0) ||
           ks_refuse(error, "a range needs a step above 0");
}

/* FIRST..LAST, FIRST..LAST/STEP or FIRST..LAST/xFACTOR. Cuts `text` into pieces. */
static gboolean parse_range(const KsSyntax *syntax, char *text, KsRange *range, GError **error)
{
    const ks_param *param = &syntax->param;
    char *end = strstr(text, ".."), *step = strchr(end, '/');
    *end = '\0';
    end += 2;
    if (step)
        *step++ = '\0';
    if (*end == '.')
        return ks_refuse(error, "a range has two dots, as in 128..4096/x2");
    ks_value first, last;
    if (!parse_scalar(syntax->form, param, g_strstrip(text), &first, error) ||
        !parse_scalar(syntax->form, param, g_strstrip(end), &last, error))
        return FALSE;
    gboolean whole = param->type == KS_INT;
    if (whole ? first.integer > last.integer : first.real > last.real)
        return ks_refuse(error, "the range is empty; write it upwards, as %s..%s", end, text);

    *range = (KsRange){ks_value_from_param(param, first), .step.integer = 1};
    if (step && !parse_step(syntax, g_strstrip(step), range, error))
        return FALSE;
    if (whole)
        return count_integers(range, last.integer, error);
    if (step)
        return count_reals(range, last.real, error);
    range->step = last;
    return syntax->form == KS_FORM_INTERVAL ||
           ks_refuse(error, "this range needs a step, as in %s..%s/x2", text, end);
}

static gboolean parse_range_or_value(const KsSyntax *syntax, const char *text, KsRange *range,
                                     GError **error)
{
    static const KsSyntax integers = {KS_FORM_PARAM, {.type = KS_INT}};
    gboolean free_range = syntax->form == KS_FORM_FREE_TEXT && g_ascii_isdigit(*text) &&
                          !text[strspn(text, G_CSET_DIGITS "./xKMGTi")];
    if ((free_range || is_numeric(syntax)) && strstr(text, "..")) {
        g_autofree char *pieces = g_strdup(text);
        return parse_range(free_range ? &integers : syntax, pieces, range, error);
    }
    *range = (KsRange){.count = 1};
    return parse_value(syntax, text, &range->first, error);
}

gboolean ks_series_add(KsSeries *series, const KsSyntax *syntax, const char *text, GError **error)
{
    KsRange range = {0};
    if (!parse_range_or_value(syntax, text, &range, error))
        return FALSE;
    gboolean full = (series->range_count & (series->range_count - 1)) == 0;
    if (full)
        series->ranges = g_renew(KsRange, series->ranges, MAX(1, 2 * series->range_count));
    series->ranges[series->range_count++] = range;
    series->count = ks_plus(series->count, MAX(1, range.count));
    return TRUE;
}

static gboolean visit_pieces(const KsSyntax *syntax, const char *text, KsTextVisit visit,
                             void *context, GError **error)
{
    g_auto(GStrv) pieces = g_strsplit(text, ",", -1);
    for (char **piece = pieces; *piece; piece++) {
        /* 4,096 is not meant as 4 and 96. */
        if (piece > pieces && is_numeric(syntax) && **piece == '0' &&
            strspn(*piece, G_CSET_DIGITS) == 3)
            return ks_refuse(error, "a comma makes a list, so write \"%s\" without thousands marks",
                             text);
        if (!visit(g_strstrip(*piece), context, error))
            return FALSE;
    }
    return TRUE;
}

gboolean ks_each_value_text(const KsSyntax *syntax, const KsNode *node, KsTextVisit visit,
                            void *context, GError **error)
{
    const char *key = syntax->param.name;
    if (node->kind == KS_NODE_MAP)
        return ks_refuse_at(error, node->location,
                            "%s takes a value, a list or a range, no mapping", key);
    if (node->kind == KS_NODE_LIST) {
        for (int i = 0; i < node->count; i++)
            if (!ks_each_value_text(syntax, node->items[i], visit, context, error))
                return FALSE;
        return node->count > 0 || ks_refuse_at(error, node->location, "%s: the list is empty", key);
    }
    gboolean splits = node->kind == KS_NODE_ARGUMENT ||
                      (node->kind == KS_NODE_TEXT && syntax->form != KS_FORM_FREE_TEXT);
    return (splits && syntax->param.type != KS_STRING && strchr(node->text, ',')
                ? visit_pieces(syntax, node->text, visit, context, error)
                : visit(node->text, context, error)) ||
           ks_prefix_location(error, node->location, key);
}

typedef struct {
    KsSeries *series;
    const KsSyntax *syntax;
} Parsing;

static gboolean add_text(const char *text, void *context, GError **error)
{
    const Parsing *parsing = context;
    return ks_series_add(parsing->series, parsing->syntax, text, error);
}

gboolean ks_series_parse(KsSeries *series, const KsSyntax *syntax, const KsNode *node,
                         GError **error)
{
    *series = (KsSeries){0};
    if (ks_each_value_text(syntax, node, add_text, &(Parsing){series, syntax}, error))
        return TRUE;
    ks_series_clear(series);
    return FALSE;
}

void ks_series_clear(KsSeries *series)
{
    g_free(series->ranges);
    *series = (KsSeries){0};
}

static KsValue range_at(const KsRange *range, int64_t index)
{
    KsValue value = range->first;
    if (index == 0)
        return value;
    if (value.type == KS_NUMBER) {
        /* Rounded, so that a range gives the very numbers that a list would. */
        char text[G_ASCII_DTOSTR_BUF_SIZE];
        double number = range->multiplies ? value.number * pow(range->step.real, (double)index)
                                          : value.number + range->step.real * (double)index;
        value.number = g_ascii_strtod(g_ascii_formatd(text, sizeof text, "%.15g", number), NULL);
    } else if (range->multiplies) {
        while (index-- > 0)
            value.integer *= range->step.integer;
    } else {
        value.integer = (int64_t)((uint64_t)value.integer + (uint64_t)index * range->step.integer);
    }
    return value;
}

static gboolean range_has(const KsRange *range, KsValue value)
{
    if (value.type == KS_TEXT || range->first.type == KS_TEXT)
        return value.type == range->first.type && ks_same_text(value.text, range->first.text);
    if (range->first.type == KS_NUMBER && value.type != KS_NUMBER)
        value.number = (double)value.integer;
    else if (range->first.type != KS_NUMBER && value.type == KS_NUMBER)
        return range->count == 1 && value.number == (double)range->first.integer;
    value.type = range->first.type;
    if (range->count == 1)
        return ks_value_equal(range->first, value);
    if (range->count == 0)
        return value.number >= range->first.number && value.number <= range->step.real;

    uint64_t index = 0;
    if (value.type == KS_NUMBER) {
        double position = round(real_position(range, value.number));
        index = position >= 0 && position < 0x1p62 ? (uint64_t)position : 0;
    } else if (range->multiplies) {
        for (int64_t rest = value.integer; rest > range->first.integer; rest /= range->step.integer)
            index++;
    } else {
        index = ((uint64_t)value.integer - (uint64_t)range->first.integer) / range->step.integer;
    }
    return index < (uint64_t)range->count && ks_value_equal(range_at(range, (int64_t)index), value);
}

gboolean ks_series_has(const KsSeries *series, KsValue value)
{
    for (int i = 0; i < series->range_count; i++)
        if (range_has(&series->ranges[i], value))
            return TRUE;
    return FALSE;
}

KsValue ks_series_at(const KsSeries *series, KsCursor cursor)
{
    return range_at(&series->ranges[cursor.range], cursor.index);
}

gboolean ks_series_next(const KsSeries *series, KsCursor *cursor)
{
    if (++cursor->index < series->ranges[cursor->range].count)
        return TRUE;
    *cursor = (KsCursor){(cursor->range + 1) % series->range_count};
    return cursor->range > 0;
}
