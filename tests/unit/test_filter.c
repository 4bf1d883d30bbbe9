/* --only on results, which may come from plugins and machines that are not here. */
#include "filter/filter.h"

static KsRegistry *registry;

static KsResult *add_result(GPtrArray *results, const char *name, const char *op, ks_status status)
{
    KsResult *result = ks_result_new(NULL);
    result->spec.name = name;
    result->spec.op = op;
    ks_result_set_status(result, status, "");
    g_ptr_array_add(results, result);
    return result;
}

static void set_params(KsResult *result, const KsNamedValue *params, int count)
{
    result->spec.params = g_memdup2(params, count * sizeof *params);
    result->spec.param_count = count;
}

static GPtrArray *results_new(void)
{
    GPtrArray *results = g_ptr_array_new_with_free_func((GDestroyNotify)ks_result_free);
    KsResult *a = add_result(results, "a", "wait", KS_OK);
    set_params(a, (KsNamedValue[]){{"us", {KS_INTEGER, .integer = 1024}}}, 1);
    a->host = "node1";
    a->model = "Xeon, 8 cores";
    a->median_s = 1.1e-3;
    a->spec.tier = "L0";
    a->spec.options = "fast=true tile=1024";

    KsResult *b = add_result(results, "b", "stencil", KS_OK);
    set_params(b,
               (KsNamedValue[]){{"radius", {KS_INTEGER, .integer = 4}},
                                {"layout", {KS_TEXT, .text = "tiled"}}},
               2);
    b->host = "node2";
    b->gflops = 150.5;
    b->spec.dtype = "f16";
    b->spec.env = "MODE='x y'";

    add_result(results, "c", "wait", KS_TIMEOUT)->spec.timeout_s = 0.5;
    return results;
}

/* The names of the results that are left, or else the error. */
static const char *only(const char *first, const char *second)
{
    g_autoptr(GPtrArray) results = results_new();
    g_autoptr(GError) error = NULL;
    if (!ks_filter(results, &ks_result_schema, registry,
                   (char **)(const char *[]){first, second, NULL}, &error))
        return ks_intern(error->message);
    const char *names = "";
    for (guint i = 0; i < results->len; i++)
        names = ks_intern_printf("%s%s", names, ((KsResult *)results->pdata[i])->spec.name);
    return names;
}

static void assert_keeps(const char *const (*pairs)[2])
{
    for (; (*pairs)[0]; pairs++)
        g_assert_cmpstr(only((*pairs)[0], NULL), ==, (*pairs)[1]);
}

static void columns_take_lists_ranges_and_other_spellings(void)
{
    assert_keeps((const char *const[][2]){{"status=OK", "ab"},
                                          {"status=timeout,crashed", "c"},
                                          {"status=wrong", ""},
                                          {"host=node2", "b"},
                                          {"host=", "c"},
                                          {"model=Xeon, 8 cores", "a"},
                                          {"tier=l0", "a"},
                                          {"dtype=FP16", "b"},
                                          {"us=1Ki", "a"},
                                          {"us=1..1Ti/x2", "a"},
                                          {"us=0..1Ti/1000", ""},
                                          {"gflops=100..200", "b"},
                                          {"median_s=1ms..2ms", "a"},
                                          {"timeout=500ms", "c"},
                                          {"precision=1%", "abc"},
                                          {"threads=auto", "abc"},
                                          {"converged=no", "abc"},
                                          {"opt.tile=1Ki", "a"},
                                          {"opt.fast=yes", "a"},
                                          {"env.MODE=x y", "b"},
                                          {0}});
}

static void an_unknown_op_is_filtered_by_what_its_rows_hold(void)
{
    assert_keeps((const char *const[][2]){
        {"op=stencil", "b"}, {"radius=2..8/x2", "b"}, {"layout=tiled", "b"}, {0}});
}

static void every_condition_must_hold(void)
{
    g_assert_cmpstr(only(NULL, NULL), ==, "abc");
    g_assert_cmpstr(only("op=wait", "status=ok"), ==, "a");
    g_assert_cmpstr(only("name=a,b", "name=b,c"), ==, "b");
}

static void a_slip_is_refused_rather_than_matching_nothing(void)
{
    assert_keeps((const char *const[][2]){
        {"stauts=ok",
         "command line: there is no column or parameter \"stauts\"; did you mean \"status\"?"},
        {"status=timout", "command line: there is no status \"timout\"; did you mean \"timeout\"?"},
        {"opt.tiel=1", "command line: no case sets opt.tiel"},
        {"radius=big",
         "command line: radius: \"big\" is not a whole number, such as 4096, 4Ki or 1e3"},
        {"status", "command line: \"status\" is not KEY=VALUE"},
        {0}});
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    registry = ks_registry_new(KS_TEST_MODULE_DIR, NULL, NULL);
    g_assert_nonnull(registry);
    g_test_add_func("/filter/columns", columns_take_lists_ranges_and_other_spellings);
    g_test_add_func("/filter/unknown-op", an_unknown_op_is_filtered_by_what_its_rows_hold);
    g_test_add_func("/filter/every", every_condition_must_hold);
    g_test_add_func("/filter/slips", a_slip_is_refused_rather_than_matching_nothing);
    return g_test_run();
}
