#include "model/dictionary.h"

/* Sizes lie about the points at which offsets grow wider. */
static GVariant *random_value(GRand *rand)
{
    static const int lengths[] = {0, 20, 220, 65400};
    int length = lengths[g_rand_int_range(rand, 0, 4)] + g_rand_int_range(rand, 0, 140);
    g_autofree char *text = g_strnfill(length, 'x');
    return g_rand_boolean(rand) ? g_variant_new_string(text)
                                : g_variant_new_int64(g_rand_int(rand));
}

static GVariant *random_dictionary(GRand *rand, KsDictWriter *writer)
{
    GVariantBuilder builder = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    for (int count = g_rand_int_range(rand, 0, 5); count > 0; count--) {
        g_autofree char *name = g_strnfill(g_rand_int_range(rand, 1, 20), 'n');
        GVariant *value = random_value(rand);
        KsDictEntry entry = {name,
                             {*g_variant_get_type_string(value)},
                             g_variant_get_data(value),
                             g_variant_get_size(value)};
        ks_dict_add(writer, &entry);
        g_variant_builder_add(&builder, "{sv}", name, value);
    }
    return g_variant_ref_sink(g_variant_builder_end(&builder));
}

static void test_the_bytes_are_those_of_gvariant_both_ways(void)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    for (int trial = 0; trial < 3000; trial++) {
        KsDictWriter writer = ks_dict_begin(), again = ks_dict_begin();
        g_autoptr(GVariant) theirs = random_dictionary(rand, &writer), ours = ks_dict_end(&writer);
        KsDictReader reader = ks_dict_read(g_variant_get_data(theirs), g_variant_get_size(theirs));
        for (KsDictEntry entry; ks_dict_next(&reader, &entry);)
            ks_dict_add(&again, &entry);
        g_autoptr(GVariant) copy = ks_dict_end(&again);
        g_autoptr(GBytes) expected = g_variant_get_data_as_bytes(theirs),
                          written = g_variant_get_data_as_bytes(ours),
                          copied = g_variant_get_data_as_bytes(copy);
        g_assert_true(g_bytes_equal(expected, written) && g_bytes_equal(expected, copied));
    }
}

static void test_damaged_bytes_give_entries_that_lie_within_them(void)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(2);
    for (int trial = 0; trial < 20000; trial++) {
        int size = g_rand_int_range(rand, 1, 40);
        g_autofree char *data = g_malloc(size);
        for (int i = 0; i < size; i++)
            data[i] = (char)(g_rand_boolean(rand) ? 0 : g_rand_int_range(rand, 0, size + 2));
        KsDictReader reader = ks_dict_read(data, size);
        for (KsDictEntry entry; ks_dict_next(&reader, &entry);) {
            g_assert_true(entry.name >= data && entry.name + strlen(entry.name) < entry.data);
            g_assert_true(entry.data + entry.size < data + size);
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/dictionary/same-bytes", test_the_bytes_are_those_of_gvariant_both_ways);
    g_test_add_func("/dictionary/damage", test_damaged_bytes_give_entries_that_lie_within_them);
    return g_test_run();
}
