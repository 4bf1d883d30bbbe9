#include "model/fields.h"

static void test_the_case_schema_has_every_field_of_a_case_and_no_other(void)
{
    for (int i = 0; i < ks_result_schema.count; i++)
        g_assert_cmpint(ks_result_schema.fields[i].offset < sizeof(KsCase), ==,
                        i < ks_case_schema.count);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/fields/case", test_the_case_schema_has_every_field_of_a_case_and_no_other);
    return g_test_run();
}
