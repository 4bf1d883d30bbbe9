#include "shapes/numbers.h"

#include <string.h>

/* How spreadsheets group digits: a comma, an apostrophe, or a space of some kind. */
static size_t group_mark_length(const char *text)
{
    static const char *const marks[] = {",", "'", " ", "\u00a0", "\u202f", "\u2019"};
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        if (g_str_has_prefix(text, marks[i]))
            return strlen(marks[i]);
    return 0;
}

/* Appends 4,096 or 4 096.00 without its marks. FALSE, and nothing appended, for anything else. */
static gboolean append_ungrouped(GString *out, const char *cell)
{
    size_t digits = strspn(cell, G_CSET_DIGITS), start = out->len, mark;
    if (digits < 1 || digits > 3 || *cell == '0')
        return FALSE;
    g_string_append_len(out, cell, (gssize)digits);
    const char *rest = cell + digits;
    for (; (mark = group_mark_length(rest)) && strspn(rest + mark, G_CSET_DIGITS) == 3;
         rest += mark + 3)
        g_string_append_len(out, rest + mark, 3);
    if (rest == cell + digits || (*rest && *rest != '.' && *rest != ',')) {
        g_string_truncate(out, start);
        return FALSE;
    }
    g_string_append(out, rest);
    return TRUE;
}

static gboolean has_no_factor_above(gint64 number, int largest)
{
    for (int factor = 2; factor <= largest; factor++)
        while (number > 1 && number % factor == 0)
            number /= factor;
    return number == 1;
}

/* People choose sizes that have small factors. So 16,384 is one number; 65,537 is too, as 537 is
 * an unlikely extent; and 128,128 may be two. */
static gboolean may_be_extents(const char *cell, const char *digits)
{
    if (digits[strspn(digits, G_CSET_DIGITS)] ||
        has_no_factor_above(g_ascii_strtoll(digits, NULL, 10), 7))
        return FALSE;
    gint64 first = g_ascii_strtoll(cell, NULL, 10);
    gboolean all_equal = TRUE, all_likely = TRUE;
    for (char *rest = (char *)cell; *rest; rest += group_mark_length(rest)) {
        if (*rest == '0')
            return FALSE;
        gint64 extent = g_ascii_strtoll(rest, &rest, 10);
        all_equal &= extent == first;
        all_likely &= extent > 1 && has_no_factor_above(extent, 31);
    }
    return all_equal || all_likely;
}

/* Where commas do not separate cells, they may be decimal ones. */
gboolean ks_csv_append_number(GString *out, const char *cell, char separator, const char *extents,
                              KsLocation location, GError **error)
{
    size_t start = out->len;
    gboolean decimal_comma = separator != ',';
    const char *comma = strchr(cell, ',');
    if (decimal_comma && comma && comma - cell <= 3 && *cell != '0' &&
        strspn(comma + 1, G_CSET_DIGITS) == 3 && !comma[4])
        return ks_refuse_at(error, location,
                            "the comma in \"%s\" may mark thousands or decimals; write it without",
                            cell);
    if (!append_ungrouped(out, cell))
        g_string_append(out, cell);
    else if (extents && may_be_extents(cell, out->str + start))
        return ks_refuse_at(error, location,
                            "\"%s\" may be one number or several extents; write %s, or give %s a "
                            "column each",
                            cell, out->str + start, extents);
    if (decimal_comma)
        g_strdelimit(out->str + start, ",", '.');
    return TRUE;
}
