/* What each key of a sweep means to an op. */
#pragma once

#include "keys/series.h"
#include "model/records.h"
#include "registry/registry.h"

#define KS_COLUMN_PREFIX "columns."
#define KS_ALL_IMPLS "all"
#define KS_NAME_SEPARATOR " | " /* between the names of a case that several rows give */

typedef enum {
    KS_KEY_PARAM,
    KS_KEY_SHORTHAND,
    KS_KEY_COLUMN_MAJOR,
    KS_KEY_DTYPE,
    KS_KEY_SETTING,
    KS_KEY_REPEATS,
    KS_KEY_BACKEND,
    KS_KEY_IMPL,
    KS_KEY_ENV,
    KS_KEY_OPTION,    /* only the implementation knows its syntax */
    KS_KEY_STRUCTURE, /* op, name, shapes, columns.THEIRS and exclude, which have no series */
} KsKeyKind;

typedef struct {
    KsKeyKind kind;
    KsSyntax syntax;
    union {
        int index; /* of a parameter */
        const ks_shorthand *shorthand;
        const KsField *field; /* of a setting */
    };
} KsKey;

/* FALSE where the op lacks the key. `name` must outlive `key`. */
gboolean ks_key_find(const ks_op *op, const char *name, KsKey *key);

/* The same for the first of `ops` that has it. */
gboolean ks_key_find_any(const GPtrArray *ops, const char *name, KsKey *key);

/* For a key under which people write several extents, the parameters that take those: height and
 * width for `size`, or n, n2 and n3 for `n`. For any other key the set is empty. */
GPtrArray *ks_key_extents(const ks_op *op, const KsKey *key);

/* Sets of names: the keys that say what the problem is, and all keys but opt.NAME and env.NAME. */
GPtrArray *ks_problem_keys(const GPtrArray *ops);
GPtrArray *ks_all_keys(const GPtrArray *ops);

/* The op of this name, in any letter case; NULL, with a refusal, where there is none. */
const ks_op *ks_op_named(const KsRegistry *registry, const char *typed, KsLocation location,
                         GError **error);

/* The set of names that `op`, `backend` or `impl` may take with `ops`; NULL for any other key. */
GPtrArray *ks_key_names(const KsRegistry *registry, const GPtrArray *ops, const char *key);

/* "matmul or fft", for messages. */
const char *ks_op_names(const GPtrArray *ops);

/* For a name that is neither a field of `schema` nor a key of the problems. */
gboolean ks_refuse_column(GError **error, KsLocation location, const char *typed,
                          const GPtrArray *ops, const KsSchema *schema);
