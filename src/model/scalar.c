#include "model/scalar.h"

#include <errno.h>
#include <float.h>

#include "model/fault.h"
#include "model/foreign_names.h"
#include "model/suggest.h"

#define MAX_TEXT 64

/* Lists of spellings end with {0}, and match in any letter case. */
typedef struct {
    const char *text;
    double meaning;
} Spelling;

static const Spelling size_units[] = {
    {"", 1},
    {"B", 1},
    {"Ki", 0x1p10},
    {"KiB", 0x1p10},
    {"Mi", 0x1p20},
    {"MiB", 0x1p20},
    {"Gi", 0x1p30},
    {"GiB", 0x1p30},
    {"Ti", 0x1p40},
    {"TiB", 0x1p40},
    {0},
};
static const Spelling time_units[] = {
    {"", 1},    {"ns", 1e-9}, {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1},
    {"sec", 1}, {"m", 60},    {"min", 60},  {"h", 3600},  {0},
};
static const Spelling fraction_units[] = {{"", 1}, {"%", 0.01}, {0}};
static const Spelling no_units[] = {{"", 1}, {0}};

/* T and N are also how BLAS writes a transposition. */
static const Spelling flags[] = {
    {"true", 1}, {"t", 1},  {"yes", 1}, {"y", 1},   {"on", 1}, {"1", 1},   {"1.0", 1}, {"false", 0},
    {"f", 0},    {"no", 0}, {"n", 0},   {"off", 0}, {"0", 0},  {"0.0", 0}, {0},
};

static const Spelling dtypes[] = {
    {"f64", KS_F64},      {"fp64", KS_F64},          {"float64", KS_F64},
    {"double", KS_F64},   {"f32", KS_F32},           {"fp32", KS_F32},
    {"float32", KS_F32},  {"float", KS_F32},         {"single", KS_F32},
    {"tf32", KS_TF32},    {"tfloat32", KS_TF32},     {"tensorfloat32", KS_TF32},
    {"f16", KS_F16},      {"fp16", KS_F16},          {"float16", KS_F16},
    {"half", KS_F16},     {"bf16", KS_BF16},         {"bfloat16", KS_BF16},
    {"fp8", KS_FP8},      {"float8", KS_FP8},        {"e4m3", KS_FP8},
    {"fp8_e4m3", KS_FP8}, {"float8_e4m3fn", KS_FP8}, {"int8", KS_INT8},
    {"i8", KS_INT8},      {"s8", KS_INT8},           {0},
};

static const Spelling *find_spelling(const Spelling *spellings, const char *text)
{
    for (; spellings->text; spellings++)
        if (g_ascii_strcasecmp(spellings->text, text) == 0)
            return spellings;
    return NULL;
}

/* A decimal number and what follows it. A long double holds every 64-bit integer exactly. */
static gboolean split_number(const char *text, long double *number, const char **unit)
{
    char digits[MAX_TEXT + 1];
    size_t length = 0;
    for (; *text && strchr(G_CSET_DIGITS "+-.eE_", *text); text++)
        if (*text != '_' || length == 0)
            digits[length++] = *text;
    digits[length] = '\0';
    char *end;
    errno = 0;
    *number = strtold(digits, &end);
    if (errno == ERANGE && *number == 0) /* too small to hold, yet no whole number */
        *number = LDBL_MIN;
    *unit = text + strspn(text, " ");
    return length > 0 && *end == '\0';
}

gboolean ks_may_be_thousands(const char *text)
{
    size_t digits = strspn(text, G_CSET_DIGITS);
    return digits >= 1 && digits <= 3 && *text != '0' && text[digits] == '.' &&
           strspn(text + digits + 1, G_CSET_DIGITS) == 3 && text[digits + 4] == '\0';
}

static gboolean refuse_size_unit(const char *text, const char *unit, GError **error)
{
    g_autofree char *binary = g_strdup_printf("%ci", g_ascii_toupper(*unit));
    if (*unit && find_spelling(size_units, binary) &&
        (!unit[1] || g_ascii_strcasecmp(unit + 1, "B") == 0))
        return ks_refuse(error,
                         "\"%s\" may count in 1000s or in 1024s; write %.*s%s for 1024s, or the "
                         "number in full",
                         text, (int)(unit - text), text, binary);
    return ks_refuse(error, "\"%s\" is not a whole number, such as 4096, 4Ki or 1e3", text);
}

static gboolean parse_integer(const char *text, int64_t *integer, GError **error)
{
    /* The usual case, and several times quicker than the general one. */
    size_t digits = strspn(text, G_CSET_DIGITS);
    if (digits > 0 && digits < 19 && !text[digits]) {
        *integer = strtoll(text, NULL, 10);
        return TRUE;
    }
    long double number;
    const char *unit;
    if (!split_number(text, &number, &unit))
        return refuse_size_unit(text, "", error);
    const Spelling *factor = find_spelling(size_units, unit);
    if (!factor)
        return refuse_size_unit(text, unit, error);
    if (ks_may_be_thousands(text))
        return ks_refuse(error, "the point in \"%s\" may mark thousands; write it without", text);
    number *= factor->meaning;
    if (fabsl(number) >= 0x1p63L)
        return ks_refuse(error, "%s overflows 64 bits", text);
    *integer = (int64_t)number;
    return *integer == number || ks_refuse(error, "%s is not a whole number", text);
}

static gboolean parse_real(const char *text, const Spelling *units, const char *expected,
                           double *real, GError **error)
{
    long double number;
    const char *unit;
    const Spelling *factor = split_number(text, &number, &unit) ? find_spelling(units, unit) : NULL;
    if (!factor || !isfinite((double)(number * factor->meaning)))
        return ks_refuse(error, "\"%s\" is not %s", text, expected);
    /* Rounding makes 0.7% the very same number as 0.007, and so the same case. */
    char rounded[MAX_TEXT];
    g_snprintf(rounded, sizeof rounded, *unit ? "%.15Lg" : "%.21Lg", number * factor->meaning);
    *real = g_ascii_strtod(rounded, NULL) + 0.0;
    return TRUE;
}

static gboolean refuse_choice(const char *text, const char *const *choices, GError **error)
{
    return ks_refuse(error, "\"%s\" is unknown; %s", text, ks_suggest(text, choices));
}

static gboolean parse_choice(const ks_param *param, const char *text, int64_t *index,
                             GError **error)
{
    *index = -1;
    for (int i = 0; param->choices[i]; i++)
        if (g_str_equal(param->choices[i], text) ||
            (*index < 0 && g_ascii_strcasecmp(param->choices[i], text) == 0))
            *index = i;
    return *index >= 0 || refuse_choice(text, param->choices, error);
}

/* A line break would make the lines that an id hashes ambiguous. */
static gboolean parse_string(const char *text, const char **string, GError **error)
{
    if (strlen(text) > KS_MAX_TEXT_BYTES)
        return ks_refuse(error, "a value may have at most %d bytes", KS_MAX_TEXT_BYTES);
    if (strpbrk(text, "\r\n") || !g_utf8_validate(text, -1, NULL))
        return ks_refuse(error, "a text must be one line of UTF-8");
    *string = ks_intern(text);
    return TRUE;
}

static gboolean parse_flag(const char *text, int64_t *flag, GError **error)
{
    const Spelling *spelling = find_spelling(flags, text);
    if (!spelling)
        return ks_refuse(error, "\"%s\" is neither true nor false", text);
    *flag = (int64_t)spelling->meaning;
    return TRUE;
}

static gboolean check_limits(const ks_param *param, const char *text, double number, GError **error)
{
    if (number < param->min)
        return ks_refuse(error, "%s is too small; the least is %.15g", text, param->min);
    if (param->max != 0 && number > param->max)
        return ks_refuse(error, "%s is too large; the most is %.15g", text, param->max);
    return TRUE;
}

gboolean ks_scalar_parse(const ks_param *param, const char *text, ks_value *value, GError **error)
{
    if (param->type == KS_CHOICE)
        return parse_choice(param, text, &value->integer, error);
    if (param->type == KS_STRING)
        return parse_string(text, &value->text, error);
    if (strlen(text) > MAX_TEXT)
        return ks_refuse(error, "\"%.20s...\" is too long for a value", text);
    if (param->type == KS_BOOL)
        return parse_flag(text, &value->integer, error);
    if (param->type == KS_INT)
        return parse_integer(text, &value->integer, error) &&
               check_limits(param, text, (double)value->integer, error);

    gboolean parsed;
    if (param->type == KS_SECONDS)
        parsed = parse_real(text, time_units, "a time, such as 2s or 500ms", &value->real, error);
    else if (param->type == KS_FRACTION)
        parsed = parse_real(text, fraction_units, "a fraction, such as 1%", &value->real, error);
    else
        parsed = parse_real(text, no_units, "a number", &value->real, error);
    return parsed && check_limits(param, text, value->real, error);
}

gboolean ks_dtype_parse(const char *text, ks_dtype *dtype, GError **error)
{
    const char *dot = strrchr(text, '.'); /* after torch, np or jnp */
    const Spelling *spelling = find_spelling(dtypes, dot ? dot + 1 : text);
    if (spelling) {
        *dtype = (ks_dtype)spelling->meaning;
        return TRUE;
    }
    g_autofree char *advice = ks_explain_foreign_dtype(dot ? dot + 1 : text);
    if (advice)
        return ks_refuse(error, "\"%s\" is unknown; %s", text, advice);
    const char *names[KS_INT32 + 1] = {0};
    for (ks_dtype known = KS_F64; known < KS_INT32; known++)
        names[known] = ks_dtype_name(known);
    return refuse_choice(text, names, error);
}
