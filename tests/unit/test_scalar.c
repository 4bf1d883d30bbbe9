#include "model/fault.h"
#include "model/scalar.h"
#include "model/suggest.h"

static const ks_param count = {"n", .type = KS_INT};

static ks_value parse(const ks_param *param, const char *text)
{
    g_autoptr(GError) error = NULL;
    ks_value value = {0};
    ks_scalar_parse(param, text, &value, &error);
    g_assert_no_error(error);
    return value;
}

static void assert_refused(const ks_param *param, const char *text, const char *cause)
{
    g_autoptr(GError) error = NULL;
    ks_value value;
    g_assert_false(ks_scalar_parse(param, text, &value, &error));
    g_assert_error(error, KS_FAULT, KS_FAULT_INPUT);
    if (!strstr(error->message, cause))
        g_error("\"%s\" gave: %s", text, error->message);
}

static void integers_read_as_people_write_them(void)
{
    static const struct {
        const char *text;
        int64_t value;
    } spellings[] = {
        {"010", 10},
        {"1e3", 1000},
        {"1.024E+03", 1024},
        {"4096.0", 4096},
        {"4096.000", 4096},
        {"+7", 7},
        {"1_000", 1000},
        {"1Ki", 1024},
        {"1.5 MiB", 1572864},
        {"2gi", 2147483648},
        {"9007199254740993.0", 9007199254740993},
        {"9223372036854775807", INT64_MAX},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
        g_assert_cmpint(parse(&count, spellings[i].text).integer, ==, spellings[i].value);
}

static void doubtful_integers_are_refused(void)
{
    static const char *const refusals[][2] = {
        {"1K", "write 1Ki"},
        {"16MB", "write 16Mi"},
        {"1.000", "thousands"},
        {"1.5", "whole number"},
        {"1e-999", "whole number"},
        {"1e-99999", "whole number"},
        {"0x10", "whole number"},
        {"nan", "whole number"},
        {"", "whole number"},
        {"t3", "whole number"},
        {"12abc", "whole number"},
        {"-1", "too small"},
        {"9223372036854775808", "overflows"},
        {"1e99999", "overflows"},
        {"8388608Ti", "overflows"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++)
        assert_refused(&count, refusals[i][0], refusals[i][1]);
}

static void limits_are_inclusive(void)
{
    const ks_param limited = {"n", .type = KS_INT, .min = 2, .max = 8};
    g_assert_cmpint(parse(&limited, "2").integer, ==, 2);
    g_assert_cmpint(parse(&limited, "8").integer, ==, 8);
    assert_refused(&limited, "1", "the least is 2");
    assert_refused(&limited, "9", "the most is 8");
}

static void units_give_the_very_same_number(void)
{
    const ks_param time = {"t", .type = KS_SECONDS}, fraction = {"f", .type = KS_FRACTION};
    g_assert_cmpfloat(parse(&time, "500ms").real, ==, 0.5);
    g_assert_cmpfloat(parse(&time, "7 µs").real, ==, 7e-6);
    g_assert_cmpfloat(parse(&time, "3min").real, ==, 180);
    g_assert_cmpfloat(parse(&time, "2").real, ==, 2);
    g_assert_cmpfloat(parse(&fraction, "0.7%").real, ==, 0.007);
    g_assert_cmpfloat(parse(&fraction, "0.007").real, ==, 0.007);
    assert_refused(&time, "1%", "a time");
    assert_refused(&time, "1e999", "a time");
    assert_refused(&fraction, "inf", "a fraction");
}

static void flags_and_choices_take_any_letter_case(void)
{
    static const char *const kinds[] = {"c2c", "r2c", NULL};
    static const char *const pairs[][2] = {
        {"True", "FALSE"}, {"T", "N"}, {"yes", "no"}, {"1", "0"}};
    const ks_param flag = {"b", .type = KS_BOOL}, kind = {"k", .type = KS_CHOICE, .choices = kinds};
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        g_assert_cmpint(parse(&flag, pairs[i][0]).integer, ==, 1);
        g_assert_cmpint(parse(&flag, pairs[i][1]).integer, ==, 0);
    }
    assert_refused(&flag, "2", "neither true nor false");
    g_assert_cmpint(parse(&kind, "R2C").integer, ==, 1);
    assert_refused(&kind, "r2cc", "did you mean \"r2c\"?");
}

static void types_have_their_usual_spellings(void)
{
    static const char *const spellings[][2] = {
        {"FP16", "f16"},  {"half", "f16"},  {"torch.bfloat16", "bf16"},     {"np.float64", "f64"},
        {"float", "f32"}, {"TF32", "tf32"}, {"torch.float8_e4m3fn", "fp8"}, {"s8", "int8"},
    };
    ks_dtype dtype;
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        g_assert_true(ks_dtype_parse(spellings[i][0], &dtype, NULL));
        g_assert_cmpstr(ks_dtype_name(dtype), ==, spellings[i][1]);
    }
    g_assert_false(ks_dtype_parse("float8_e5m2", &dtype, NULL));
    g_assert_false(ks_dtype_parse("int32", &dtype, NULL));
}

static void only_a_near_name_is_suggested(void)
{
    static const char *const names[] = {"m", "batch", "trans_a", "trans_b", NULL};
    g_assert_cmpstr(ks_nearest("TransB", names), ==, "trans_b");
    g_assert_cmpstr(ks_nearest("bacth", names), ==, "batch");
    g_assert_cmpstr(ks_nearest("batch_size", names), ==, "batch");
    g_assert_null(ks_nearest("x", names));
    const char *hint = ks_suggest("colour", names);
    g_assert_cmpstr(hint, ==, "choose from m, batch, trans_a, trans_b");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/scalar/integers", integers_read_as_people_write_them);
    g_test_add_func("/scalar/doubtful", doubtful_integers_are_refused);
    g_test_add_func("/scalar/limits", limits_are_inclusive);
    g_test_add_func("/scalar/units", units_give_the_very_same_number);
    g_test_add_func("/scalar/flags", flags_and_choices_take_any_letter_case);
    g_test_add_func("/scalar/types", types_have_their_usual_spellings);
    g_test_add_func("/scalar/suggest", only_a_near_name_is_suggested);
    return g_test_run();
}
