/* One cell of a table. Every text in the model is interned or static, so no record owns one. */
#pragma once

#include <glib.h>
#include <ksweep/plugin.h>

#include "model/arrays.h"

/* A struct on the heap, from the parts of an initialiser. g_free() it. */
#define KS_NEW(Type, ...) ((Type *)g_memdup2(&(Type){__VA_ARGS__}, sizeof(Type)))

typedef enum { KS_TEXT, KS_INTEGER, KS_FLAG, KS_NUMBER } KsType;

typedef struct {
    KsType type;
    union {
        const char *text;
        int64_t integer; /* and flags: 1, 0, or -1 for "none" */
        double number;
    };
} KsValue;

typedef struct {
    const char *name;
    KsValue value;
} KsNamedValue;

/* Interns `text`, with any bytes that are not UTF-8 replaced. NULL gives NULL. */
const char *ks_intern(const char *text);
const char *ks_intern_printf(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* A copy that lasts as long, without the search for an equal one: for ids and the like. */
const char *ks_keep(const char *text);

/* NaN equals NaN. */
gboolean ks_value_equal(KsValue a, KsValue b);

/* What a parameter's column holds in the rows of other ops: -1 or an empty text. */
KsValue ks_value_none(KsType type);

/* The canonical spelling, on which the ids rest: true, 4096, 0.01. Numbers read back exactly. */
void ks_value_append(GString *out, KsValue value);

void ks_sort_by_name(KsNamedValue *values, int count);

/* From the canonical name that a case holds. */
ks_dtype ks_dtype_named(const char *name);

/* Within a ks_param's initialiser: KS_ONE_OF("hot", "cold"). */
#define KS_ONE_OF(...) .type = KS_CHOICE, .choices = ((const char *const[]){__VA_ARGS__, NULL})

KsType ks_param_column_type(const ks_param *param);
KsValue ks_value_from_param(const ks_param *param, ks_value value);
ks_value ks_value_to_param(const ks_param *param, KsValue value);
gboolean ks_is_fallback(const ks_param *param, ks_value value);

/* Quotes as a shell would, where needed. */
void ks_append_quoted(GString *out, const char *word);
void ks_append_json(GString *out, const char *text);

#define KS_OPTION_PREFIX "opt."
#define KS_ENV_PREFIX "env."

static inline gboolean ks_is_word_key(const char *key)
{
    return g_str_has_prefix(key, KS_OPTION_PREFIX) || g_str_has_prefix(key, KS_ENV_PREFIX);
}

/* The `options` and `env` columns: NAME=VALUE words with quoted values. */
void ks_words_append(GString *words, const char *name, const char *value);
char **ks_words_split(const char *words);
const char *ks_words_lookup(const char *words, const char *name); /* interned, or NULL */
