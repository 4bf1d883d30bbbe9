#include "shapes/header.h"

#define SEPARATORS ",;\t|"
#define MAX_TITLE_LINES 200
#define MAX_HEADER_BYTES 65536

typedef struct {
    int keys, problem_keys, numbers;
} CellCounts;

static KsCsv *read_line(const char *line, char separator, KsLocation location)
{
    line = ks_line_start(line);
    size_t length = strcspn(line, "\r\n");
    g_autofree char *text = g_strndup(line, length <= MAX_HEADER_BYTES ? length : 0);
    /* NumPy writes its header as a comment. */
    KsCsv *row = ks_csv_new(text + strspn(text, "# "), separator, location);
    ks_csv_next(row, NULL);
    return row;
}

static CellCounts count_cells(const KsKnownTitles *known, const KsCsv *row)
{
    CellCounts counts = {0};
    for (int i = 0; i < row->width; i++) {
        const char *cell = row->cells[i], *key = ks_title_key(known, cell);
        counts.keys += key != NULL;
        counts.problem_keys +=
            key && (ks_names_have(known->problem_keys, key) || ks_title_rename(known, cell));
        counts.numbers += g_ascii_isdigit(*cell) && !cell[strspn(cell, G_CSET_DIGITS ".")];
    }
    return counts;
}

/* The header is the first line to name the most keys; a comment only where no other names any. */
static void choose_line(KsHeader *header, KsLocation at, const char *text)
{
    for (int best_score = 0; *text && at.line <= MAX_TITLE_LINES;
         at.line++, text = ks_next_line(text)) {
        for (const char *separator = SEPARATORS; *separator; separator++) {
            g_autoptr(KsCsv) row = read_line(text, *separator, at);
            CellCounts counts = count_cells(&header->known, row);
            int score = counts.keys + (ks_is_comment(text) ? 0 : KS_MAX_COLUMNS);
            if (counts.problem_keys == 0 || score <= best_score)
                continue;
            best_score = score;
            g_clear_pointer(&header->titles, ks_csv_free);
            header->titles = g_steal_pointer(&row);
            header->body = ks_next_line(text);
        }
    }
}

/* Headings are passed over, but rows or settings up there would be lost without a word. */
static gboolean check_lines_above(const KsHeader *header, KsLocation at, const char *text,
                                  GError **error)
{
    const KsCsv *titles = header->titles;
    int problem_keys = count_cells(&header->known, titles).problem_keys;
    for (; at.line < titles->location.line; at.line++, text = ks_next_line(text)) {
        g_autoptr(KsCsv) row = read_line(text, titles->separator, at);
        CellCounts counts = count_cells(&header->known, row);
        if (!ks_is_comment(text) && (counts.numbers >= MIN(2, problem_keys) ||
                                     (counts.problem_keys > 0 && row->width == 2)))
            return ks_refuse_at(error, at,
                                "this looks like data, but the header is on line %d; keep one "
                                "table to a file, or start this line with #",
                                titles->location.line);
    }
    return TRUE;
}

/* Beside a_type, d_type is no way to write dtype, but the type of the output D. */
static gboolean is_output_type(const KsHeader *header, const char *title)
{
    if (!g_regex_match_simple("^d[-_ ]type$", title, G_REGEX_CASELESS, 0) ||
        ks_title_rename(&header->known, title))
        return FALSE;
    for (int i = 0; i < header->titles->width; i++) {
        const char *other = header->titles->cells[i];
        if (g_strcmp0(ks_title_synonym(other), "dtype") == 0 ||
            (other != title && g_strcmp0(ks_title_key(&header->known, other), "dtype") == 0))
            return TRUE;
    }
    return FALSE;
}

static gboolean name_columns(KsHeader *header, GError **error)
{
    const KsKnownTitles *known = &header->known;
    const KsCsv *titles = header->titles;
    for (int i = 0; i < titles->width; i++) {
        const char *title = titles->cells[i], *key = ks_title_key(known, title);
        if (!key || is_output_type(header, title))
            continue;
        int duplicate = ks_header_position(header, key);
        if (duplicate >= 0)
            return ks_refuse_at(error, titles->location, "columns \"%s\" and \"%s\" both give %s",
                                titles->cells[duplicate], title, key);
        header->keys[i] = key;
    }
    for (int i = 0; i < titles->width; i++) {
        const char *title = titles->cells[i], *key = ks_title_synonym(title);
        if (key && !header->keys[i] && !ks_title_rename(known, title) &&
            ks_names_have(known->problem_keys, key) && ks_header_position(header, key) < 0)
            header->keys[i] = key;
    }
    return TRUE;
}

/* The line of words above the first that has numbers; NULL if there is none. */
static KsCsv *find_unknown_header(const KsKnownTitles *known, KsLocation at, const char *text)
{
    const char *above = NULL;
    for (int line = 1; *text && line <= MAX_TITLE_LINES; line++, text = ks_next_line(text)) {
        for (const char *separator = SEPARATORS; *separator; separator++) {
            g_autoptr(KsCsv) row = read_line(text, *separator, at);
            if (count_cells(known, row).numbers > 0)
                return above ? read_line(above, *separator, at) : NULL;
        }
        if (!strchr("\r\n", text[strspn(text, SEPARATORS " ")])) {
            above = text;
            at.line = line;
        }
    }
    return NULL;
}

gboolean ks_header_find(KsHeader *header, const char *file, const char *text, const GPtrArray *ops,
                        const KsLayer *renames, GError **error)
{
    KsLocation start = {file, 1};
    *header = (KsHeader){ks_known_titles(ops, renames)};
    choose_line(header, start, text);
    if (header->titles)
        return check_lines_above(header, start, text, error) && name_columns(header, error);
    const char *keys = ks_join_names(header->known.problem_keys, " and ");
    g_autoptr(KsCsv) unknown = find_unknown_header(&header->known, start, text);
    if (!unknown || unknown->width == 0)
        return ks_refuse_at(error, start,
                            "there is no header; it names columns such as %s, with commas, "
                            "semicolons or tabs between them",
                            keys);
    GPtrArray titles = {(void **)unknown->cells, unknown->width};
    return ks_refuse_at(error, unknown->location,
                        "the columns of this line are all unknown (%.300s); name them with "
                        "columns.THEIRS=OURS, where OURS is one of %s",
                        ks_join_names(&titles, ", "), keys);
}

void ks_header_clear(KsHeader *header)
{
    g_hash_table_unref(header->known.keys);
    g_ptr_array_unref(header->known.problem_keys);
    g_clear_pointer(&header->titles, ks_csv_free);
}

int ks_header_position(const KsHeader *header, const char *key)
{
    for (int i = 0; i < header->titles->width; i++)
        if (g_strcmp0(header->keys[i], key) == 0)
            return i;
    return -1;
}
