#include "shapes/header.h"

#include "keys/key.h"
#include "shapes/csv.h"

#define SEPARATORS ",;\t|"
#define MAX_TITLE_LINES 200
#define MAX_HEADER_BYTES 65536

/* One line, cut at one separator. */
typedef struct {
    GPtrArray *cells;
    int key_count, problem_key_count, number_count;
} Candidate;

static gboolean keep_cells(const KsCsvRow *row, void *cells, GError **error)
{
    for (int i = 0; i < row->width; i++)
        g_ptr_array_add(cells, g_strdup(row->cells[i]));
    return TRUE;
}

static Candidate read_line(const KsKnownTitles *known, const char *line, char separator)
{
    Candidate candidate = {g_ptr_array_new_with_free_func(g_free)};
    line = ks_line_start(line);
    size_t length = strcspn(line, "\r\n");
    g_autofree char *text = g_strndup(line, length <= MAX_HEADER_BYTES ? length : 0);
    /* NumPy writes its header as a comment. */
    ks_csv_each_row(text + strspn(text, "# "), separator, (KsLocation){0}, keep_cells,
                    candidate.cells, NULL);
    for (guint i = 0; i < candidate.cells->len; i++) {
        const char *cell = candidate.cells->pdata[i], *key = ks_title_key(known, cell);
        candidate.key_count += key != NULL;
        candidate.problem_key_count +=
            key && (ks_names_have(known->problem_keys, key) || ks_title_rename(known, cell));
        candidate.number_count += g_ascii_isdigit(*cell) && !cell[strspn(cell, G_CSET_DIGITS ".")];
    }
    return candidate;
}

/* The header is the first line to name the most keys; a comment only where no other names any.
 * Returns how many of its keys say what the problem is. */
static int choose_line(KsCsvHeader *header, const KsKnownTitles *known, const char *text)
{
    int best_score = 0, problem_key_count = 0;
    for (int line = 1; *text && line <= MAX_TITLE_LINES; line++, text = ks_next_line(text)) {
        for (const char *separator = SEPARATORS; *separator; separator++) {
            Candidate candidate = read_line(known, text, *separator);
            g_autoptr(GPtrArray) cells = candidate.cells;
            int score = candidate.key_count + (ks_is_comment(text) ? 0 : KS_MAX_COLUMNS);
            if (candidate.problem_key_count == 0 || score <= best_score)
                continue;
            best_score = score;
            problem_key_count = candidate.problem_key_count;
            header->location.line = line;
            header->separator = *separator;
            header->body = ks_next_line(text);
            g_clear_pointer(&header->titles, g_ptr_array_unref);
            header->titles = g_steal_pointer(&cells);
        }
    }
    return problem_key_count;
}

/* Titles are passed over, but rows or settings up there would be lost without a word. */
static gboolean check_titles(const KsCsvHeader *header, const KsKnownTitles *known,
                             const char *text, int problem_key_count, GError **error)
{
    KsLocation location = {header->location.file, 1};
    for (; location.line < header->location.line; location.line++, text = ks_next_line(text)) {
        Candidate candidate = read_line(known, text, header->separator);
        g_autoptr(GPtrArray) cells = candidate.cells;
        if (!ks_is_comment(text) && (candidate.number_count >= MIN(2, problem_key_count) ||
                                     (candidate.problem_key_count > 0 && cells->len == 2)))
            return ks_refuse_at(error, location,
                                "this looks like data, but the header is on line %d; keep one "
                                "table to a file, or start this line with #",
                                header->location.line);
    }
    return TRUE;
}

/* Beside a_type, d_type is no way to write dtype, but the type of the output D. */
static gboolean is_output_type(const KsCsvHeader *header, const KsKnownTitles *known,
                               const char *title)
{
    if (!g_regex_match_simple("^d[-_ ]type$", title, G_REGEX_CASELESS, 0) ||
        ks_title_rename(known, title))
        return FALSE;
    for (guint i = 0; i < header->titles->len; i++) {
        const char *other = header->titles->pdata[i];
        if (g_strcmp0(ks_title_synonym(other), "dtype") == 0 ||
            (other != title && g_strcmp0(ks_title_key(known, other), "dtype") == 0))
            return TRUE;
    }
    return FALSE;
}

static gboolean name_columns(KsCsvHeader *header, const KsKnownTitles *known, GError **error)
{
    header->keys = g_ptr_array_new();
    for (guint i = 0; i < header->titles->len; i++) {
        const char *title = header->titles->pdata[i], *key = ks_title_key(known, title);
        if (key && is_output_type(header, known, title))
            key = NULL;
        int duplicate = key ? ks_csv_header_position(header, key) : -1;
        if (duplicate >= 0)
            return ks_refuse_at(error, header->location, "columns \"%s\" and \"%s\" both give %s",
                                (const char *)header->titles->pdata[duplicate], title, key);
        g_ptr_array_add(header->keys, (char *)key);
    }
    for (guint i = 0; i < header->titles->len; i++) {
        const char *title = header->titles->pdata[i], *key = ks_title_synonym(title);
        if (key && !header->keys->pdata[i] && !ks_title_rename(known, title) &&
            ks_names_have(known->problem_keys, key) && ks_csv_header_position(header, key) < 0)
            header->keys->pdata[i] = (char *)key;
    }
    return TRUE;
}

/* The cells of the line of words above the first that has numbers; NULL if there is none. */
static GPtrArray *find_unknown_header(const KsKnownTitles *known, const char *text,
                                      KsLocation *location)
{
    const char *above = NULL;
    for (int line = 1; *text && line <= MAX_TITLE_LINES; line++, text = ks_next_line(text)) {
        for (const char *separator = SEPARATORS; *separator; separator++) {
            Candidate candidate = read_line(known, text, *separator);
            g_ptr_array_unref(candidate.cells);
            if (candidate.number_count > 0)
                return above ? read_line(known, above, *separator).cells : NULL;
        }
        if (!strchr("\r\n", text[strspn(text, SEPARATORS " ")])) {
            above = text;
            location->line = line;
        }
    }
    return NULL;
}

static gboolean refuse_missing_header(const char *file, const char *text,
                                      const KsKnownTitles *known, GError **error)
{
    g_autofree char *keys = ks_join_names(known->problem_keys, " and ");
    KsLocation location = {file, 1};
    g_autoptr(GPtrArray) titles = find_unknown_header(known, text, &location);
    if (!titles || titles->len == 0)
        return ks_refuse_at(error, (KsLocation){file, 1},
                            "there is no header; it names columns such as %s, with commas, "
                            "semicolons or tabs between them",
                            keys);
    g_autofree char *written = ks_join_names(titles, ", ");
    return ks_refuse_at(error, location,
                        "the columns of this line are all unknown (%.300s); name them with "
                        "columns.THEIRS=OURS, where OURS is one of %s",
                        written, keys);
}

gboolean ks_csv_header_find(KsCsvHeader *header, const char *file, const char *text,
                            const KsKnownTitles *known, GError **error)
{
    *header = (KsCsvHeader){{file}};
    int problem_key_count = choose_line(header, known, text);
    if (problem_key_count == 0)
        return refuse_missing_header(file, text, known, error);
    return check_titles(header, known, text, problem_key_count, error) &&
           name_columns(header, known, error);
}

void ks_csv_header_clear(KsCsvHeader *header)
{
    g_clear_pointer(&header->titles, g_ptr_array_unref);
    g_clear_pointer(&header->keys, g_ptr_array_unref);
}

int ks_csv_header_position(const KsCsvHeader *header, const char *key)
{
    guint position;
    return g_ptr_array_find(header->keys, ks_intern(key), &position) ? (int)position : -1;
}
