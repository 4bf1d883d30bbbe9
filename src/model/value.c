#include "model/value.h"

/* g_intern_string() keeps every old copy of its table: gigabytes for the ids of a large sweep. */
static const char *store(const char *text, gboolean shared)
{
    static GMutex mutex;
    static GStringChunk *texts;
    g_mutex_lock(&mutex);
    if (!texts)
        texts = g_string_chunk_new(1 << 16);
    const char *stored =
        shared ? g_string_chunk_insert_const(texts, text) : g_string_chunk_insert(texts, text);
    g_mutex_unlock(&mutex);
    return stored;
}

const char *ks_intern(const char *text)
{
    if (!text)
        return NULL;
    g_autofree char *mended = g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);
    return store(mended ? mended : text, TRUE);
}

const char *ks_keep(const char *text)
{
    return store(text, FALSE);
}

const char *ks_intern_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return ks_intern(text);
}

gboolean ks_value_equal(KsValue a, KsValue b)
{
    if (a.type != b.type)
        return FALSE;
    if (a.type == KS_TEXT)
        return a.text == b.text || g_str_equal(a.text, b.text);
    if (a.type == KS_NUMBER)
        return a.number == b.number || (isnan(a.number) && isnan(b.number));
    return a.integer == b.integer;
}

KsValue ks_value_none(KsType type)
{
    if (type == KS_TEXT)
        return (KsValue){type, .text = ""};
    return type == KS_NUMBER ? (KsValue){type, .number = -1} : (KsValue){type, .integer = -1};
}

static void append_number(GString *out, double number)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(text, sizeof text, "%.15g", number);
    if (g_ascii_strtod(text, NULL) != number)
        g_ascii_formatd(text, sizeof text, "%.17g", number);
    g_string_append(out, text);
}

/* A large plan writes tens of millions of these, and printf would be most of its time. */
static void append_integer(GString *out, int64_t integer)
{
    char text[24], *end = text + sizeof text, *start = end;
    uint64_t rest = integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
    do
        *--start = (char)('0' + rest % 10);
    while (rest /= 10);
    if (integer < 0)
        *--start = '-';
    g_string_append_len(out, start, end - start);
}

void ks_value_append(GString *out, KsValue value)
{
    if (value.type == KS_TEXT) {
        g_string_append(out, value.text);
    } else if (value.type == KS_NUMBER && value.number >= 1 && value.number < 1e15 &&
               value.number == floor(value.number)) {
        append_integer(out, (int64_t)value.number);
    } else if (value.type == KS_NUMBER) {
        append_number(out, value.number);
    } else if (value.type == KS_FLAG && value.integer >= 0) {
        g_string_append(out, value.integer ? "true" : "false");
    } else {
        append_integer(out, value.integer);
    }
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const KsNamedValue *)a)->name, ((const KsNamedValue *)b)->name);
}

void ks_sort_by_name(KsNamedValue *values, int count)
{
    qsort(values, count, sizeof *values, compare_names);
}

ks_dtype ks_dtype_named(const char *name)
{
    ks_dtype dtype = KS_F64;
    while (dtype < KS_MASK && !g_str_equal(ks_dtype_name(dtype), name))
        dtype++;
    return dtype;
}

KsType ks_param_column_type(const ks_param *param)
{
    if (param->type == KS_CHOICE || param->type == KS_STRING)
        return KS_TEXT;
    return param->type == KS_INT ? KS_INTEGER : param->type == KS_BOOL ? KS_FLAG : KS_NUMBER;
}

KsValue ks_value_from_param(const ks_param *param, ks_value value)
{
    KsType type = ks_param_column_type(param);
    if (param->type == KS_STRING)
        return (KsValue){type, .text = ks_intern(value.text ? value.text : "")};
    if (type == KS_TEXT)
        return (KsValue){type, .text = param->choices[value.integer]};
    if (type == KS_NUMBER)
        return (KsValue){type, .number = value.real};
    return (KsValue){type, .integer = value.integer};
}

ks_value ks_value_to_param(const ks_param *param, KsValue value)
{
    if (value.type == KS_NUMBER)
        return (ks_value){.real = value.number};
    if (value.type != KS_TEXT)
        return (ks_value){.integer = value.integer};
    if (param->type == KS_STRING)
        return (ks_value){.text = value.text};
    int64_t choice = 0;
    while (param->choices[choice] && !g_str_equal(param->choices[choice], value.text))
        choice++;
    g_assert(param->choices[choice]);
    return (ks_value){.integer = choice};
}

gboolean ks_is_fallback(const ks_param *param, ks_value value)
{
    return ks_value_equal(ks_value_from_param(param, value),
                          ks_value_from_param(param, param->fallback));
}

void ks_append_quoted(GString *out, const char *word)
{
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+.,:/=%@";
    g_autofree char *quoted = word[strspn(word, plain)] ? g_shell_quote(word) : NULL;
    g_string_append(out, quoted ? quoted : word);
}

void ks_append_json(GString *out, const char *text)
{
    g_string_append_c(out, '"');
    for (; *text; text++) {
        if (g_ascii_iscntrl(*text)) {
            g_string_append_printf(out, "\\u%04x", *text);
            continue;
        }
        if (*text == '"' || *text == '\\')
            g_string_append_c(out, '\\');
        g_string_append_c(out, *text);
    }
    g_string_append_c(out, '"');
}

void ks_words_append(GString *words, const char *name, const char *value)
{
    g_string_append_printf(words, "%s%s=", words->len ? " " : "", name);
    ks_append_quoted(words, value);
}

char **ks_words_split(const char *words)
{
    char **split = NULL;
    return *words && g_shell_parse_argv(words, NULL, &split, NULL) ? split : g_new0(char *, 1);
}

const char *ks_words_lookup(const char *words, const char *name)
{
    g_auto(GStrv) split = ks_words_split(words);
    return ks_intern(g_environ_getenv(split, name));
}
