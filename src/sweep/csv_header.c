#include "sweep/csv_header.h"

#include "model/suggest.h"
#include "model/value.h"
#include "sweep/csv_rows.h"
#include "sweep/key.h"

#define SEPARATORS ",;\t|"
#define MAX_TITLE_LINES 200
#define MAX_HEADER_BYTES 65536
#define MAX_LETTERS 32

/* Letters and digits in lower case, so that "Trans A", TransA and trans_a are one. */
typedef struct {
    char text[MAX_LETTERS + 1];
} Letters;

typedef struct {
    GHashTable *keys; /* by their letters */
    GPtrArray *problem_keys;
} Vocabulary;

/* One line, cut at one separator. */
typedef struct {
    GPtrArray *cells;
    int key_count, problem_key_count, number_count;
} Reading;

static Letters letters_of(const char *title)
{
    Letters letters = {0};
    for (int count = 0; *title && count < MAX_LETTERS; title++)
        if (g_ascii_isalnum(*title))
            letters.text[count++] = g_ascii_tolower(*title);
    return letters;
}

static const char *key_of(const Vocabulary *vocabulary, const char *title)
{
    if (g_str_has_prefix(title, KS_OPTION_PREFIX) || g_str_has_prefix(title, KS_ENV_PREFIX))
        return ks_intern(title);
    return ks_intern(g_hash_table_lookup(vocabulary->keys, letters_of(title).text));
}

static gboolean keep_cells(const KsCsvRow *row, void *cells, GError **error)
{
    for (int i = 0; i < row->width; i++)
        g_ptr_array_add(cells, g_strdup(row->cells[i]));
    return TRUE;
}

static Reading read_line(const Vocabulary *vocabulary, const char *line, char separator)
{
    Reading reading = {g_ptr_array_new_with_free_func(g_free)};
    line = ks_line_start(line);
    size_t length = strcspn(line, "\r\n");
    g_autofree char *text = g_strndup(line, length <= MAX_HEADER_BYTES ? length : 0);
    /* NumPy writes its header as a comment. */
    ks_csv_each_row(text + strspn(text, "# "), separator, (KsPlace){0}, keep_cells, reading.cells,
                    NULL);
    for (guint i = 0; i < reading.cells->len; i++) {
        const char *cell = reading.cells->pdata[i], *key = key_of(vocabulary, cell);
        reading.key_count += key != NULL;
        reading.problem_key_count += key && ks_names_have(vocabulary->problem_keys, key);
        reading.number_count += g_ascii_isdigit(*cell) && !cell[strspn(cell, G_CSET_DIGITS ".")];
    }
    return reading;
}

/* The header is the first line to name the most keys; a comment only where no other names any.
 * Returns how many of its keys say what the problem is. */
static int choose_line(KsCsvHeader *header, const Vocabulary *vocabulary, const char *text)
{
    int best_score = 0, problem_key_count = 0;
    for (int line = 1; *text && line <= MAX_TITLE_LINES; line++, text = ks_next_line(text)) {
        for (const char *separator = SEPARATORS; *separator; separator++) {
            Reading reading = read_line(vocabulary, text, *separator);
            g_autoptr(GPtrArray) cells = reading.cells;
            int score = reading.key_count + (ks_is_comment(text) ? 0 : KS_MAX_COLUMNS);
            if (reading.problem_key_count == 0 || score <= best_score)
                continue;
            best_score = score;
            problem_key_count = reading.problem_key_count;
            header->place.line = line;
            header->separator = *separator;
            header->body = ks_next_line(text);
            g_clear_pointer(&header->titles, g_ptr_array_unref);
            header->titles = g_steal_pointer(&cells);
        }
    }
    return problem_key_count;
}

/* Titles are passed over, but rows or settings up there would be lost without a word. */
static gboolean check_titles(const KsCsvHeader *header, const Vocabulary *vocabulary,
                             const char *text, int problem_key_count, GError **error)
{
    KsPlace place = {header->place.file, 1};
    for (; place.line < header->place.line; place.line++, text = ks_next_line(text)) {
        Reading reading = read_line(vocabulary, text, header->separator);
        g_autoptr(GPtrArray) cells = reading.cells;
        if (!ks_is_comment(text) && (reading.number_count >= MIN(2, problem_key_count) ||
                                     (reading.problem_key_count > 0 && cells->len == 2)))
            return ks_refuse_at(error, place,
                                "this looks like data, but the header is on line %d; keep one "
                                "table to a file, or start this line with #",
                                header->place.line);
    }
    return TRUE;
}

/* As b is for batch, and trans_a for transpose_a. */
static gboolean abbreviates(const char *brief, const char *full)
{
    if (*brief != *full)
        return FALSE;
    for (; *brief && *full; full++)
        brief += *brief == *full;
    return !*brief;
}

static gboolean has_column(const KsCsvHeader *header, const char *key)
{
    return g_ptr_array_find(header->keys, ks_intern(key), NULL);
}

/* The keys for the problem that no column gives. Only these can have been misspelt. */
static GPtrArray *list_absent(const KsCsvHeader *header, const Vocabulary *vocabulary,
                              const GPtrArray *ops)
{
    GPtrArray *absent = g_ptr_array_new();
    for (guint i = 0; i < vocabulary->problem_keys->len; i++) {
        const char *name = vocabulary->problem_keys->pdata[i];
        KsKey key;
        gboolean given = has_column(header, name);
        if (!given && ks_key_find_any(ops, name, &key) && key.kind == KS_KEY_SHORTHAND) {
            given = TRUE;
            for (const char *const *target = key.shorthand->targets; *target; target++)
                given &= has_column(header, *target);
        }
        if (!given)
            g_ptr_array_add(absent, (char *)name);
    }
    g_ptr_array_add(absent, NULL);
    return absent;
}

/* People seldom get the start of a word wrong: "comments" is no slip for "elements". */
static gboolean starts_alike(const char *a, const char *b)
{
    return a[0] == b[0] || a[0] == b[1] || a[1] == b[0] ||
           (strlen(a) > 3 && g_str_equal(a + 1, b + 1));
}

/* As in "M (rows)" or gemm_k. */
static gboolean has_word(const char *title, const char *word)
{
    g_auto(GStrv) words = g_strsplit_set(title, " _-.()[]", -1);
    for (char **each = words; *each; each++)
        if (g_ascii_strcasecmp(*each, word) == 0)
            return TRUE;
    return FALSE;
}

static const char *find_meant(const char *title, const char *const *absent)
{
    static const char *const everyday[] = {"", "i", "no", "nr", "ns", "ms", NULL};
    Letters typed = letters_of(title);
    if (g_strv_contains(everyday, typed.text))
        return NULL;
    const char *nearest = ks_nearest(title, absent);
    if (nearest && starts_alike(typed.text, letters_of(nearest).text))
        return nearest;
    for (; *absent; absent++) {
        Letters name = letters_of(*absent);
        if (has_word(title, *absent) || abbreviates(typed.text, name.text) ||
            (strlen(name.text) > 2 && abbreviates(name.text, typed.text)))
            return *absent;
    }
    return NULL;
}

static gboolean check_unknown(const KsCsvHeader *header, const Vocabulary *vocabulary,
                              const GPtrArray *ops, GPtrArray *warnings, GError **error)
{
    g_autoptr(GPtrArray) absent = list_absent(header, vocabulary, ops);
    g_autoptr(GString) ignored = g_string_new(NULL);
    int count = 0;
    for (guint i = 0; i < header->titles->len; i++) {
        const char *title = header->titles->pdata[i];
        if (header->keys->pdata[i] || !*title)
            continue;
        const char *meant = find_meant(title, (const char *const *)absent->pdata);
        if (meant)
            return ks_refuse_at(error, header->place,
                                "column \"%s\" is unknown; did you mean \"%s\"? If it is "
                                "unrelated, rename or remove it",
                                title, meant);
        g_string_append_printf(ignored, "%s\"%s\"", count++ ? ", " : "", title);
    }
    if (count > 0)
        ks_warn_at(warnings, header->place, "ignoring column%s %s", count > 1 ? "s" : "",
                   ignored->str);
    return TRUE;
}

static gboolean name_columns(KsCsvHeader *header, const Vocabulary *vocabulary, GError **error)
{
    header->keys = g_ptr_array_new();
    for (guint i = 0; i < header->titles->len; i++) {
        const char *title = header->titles->pdata[i], *key = key_of(vocabulary, title);
        guint twin;
        if (key && g_ptr_array_find(header->keys, key, &twin))
            return ks_refuse_at(error, header->place, "columns \"%s\" and \"%s\" both give %s",
                                (const char *)header->titles->pdata[twin], title, key);
        g_ptr_array_add(header->keys, (char *)key);
    }
    return TRUE;
}

static gboolean refuse_headless(const char *file, GPtrArray *problem_keys, GError **error)
{
    g_ptr_array_add(problem_keys, NULL);
    g_autofree char *names = g_strjoinv(", ", (char **)problem_keys->pdata);
    return ks_refuse_at(error, (KsPlace){file, 1},
                        "there is no header; it names columns such as %s, with commas, semicolons "
                        "or tabs between them",
                        names);
}

gboolean ks_csv_header_find(KsCsvHeader *header, const char *file, const char *text,
                            const GPtrArray *ops, GPtrArray *warnings, GError **error)
{
    g_autoptr(GPtrArray) all_keys = ks_all_keys(ops);
    g_autoptr(GPtrArray) problem_keys = ks_problem_keys(ops);
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < all_keys->len; i++)
        g_hash_table_insert(keys, g_strdup(letters_of(all_keys->pdata[i]).text),
                            all_keys->pdata[i]);
    g_hash_table_remove(keys, "shapes");
    g_hash_table_remove(keys, "exclude");
    Vocabulary vocabulary = {keys, problem_keys};

    *header = (KsCsvHeader){{file}};
    int problem_key_count = choose_line(header, &vocabulary, text);
    if (problem_key_count == 0)
        return refuse_headless(file, problem_keys, error);
    return check_titles(header, &vocabulary, text, problem_key_count, error) &&
           name_columns(header, &vocabulary, error) &&
           check_unknown(header, &vocabulary, ops, warnings, error);
}

void ks_csv_header_clear(KsCsvHeader *header)
{
    g_clear_pointer(&header->titles, g_ptr_array_unref);
    g_clear_pointer(&header->keys, g_ptr_array_unref);
}
