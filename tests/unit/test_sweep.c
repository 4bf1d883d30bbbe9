/* Which backends and implementations a sweep selects, on made-up machines. */
#include <glib/gstdio.h>
#include <unistd.h>

#include "sweep/sweep.h"

/* Only the ops are real. The other modules are listed, but have no file to load. */
static const char modules[] = "[ops]\n"
                              "[cpu]\nprovides=cpu;wait/cpu/spin;wait/cpu/sleep\n"
                              "[mkl]\nprovides=fft/cpu/mkl\nmissing=not built\n"
                              "[fftw]\nprovides=fft/cpu/fftw\n"
                              "[cuda]\nprovides=cuda;wait/cuda/spin;fft/cuda/cufft;fft/cuda/row;"
                              "copy/cuda/memcpy\n"
                              "[torch.py]\nprovides=torch;rms_norm/torch/one;rms_norm/torch/two\n";

static const char *const laptop[] = {"cpu", NULL};
static const char *const gpu_node[] = {"cpu", "cuda", NULL};

static char *folder;
static KsRegistry *registry;

static const char *in_folder(const char *name)
{
    return ks_intern_printf("%s/%s", folder, name);
}

/* The cases as BACKEND/IMPL[:THREADS] words, then any warnings; or else the error. */
static const char *select_on(const char *const *machine, const char *yaml, const char *words)
{
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) assignments = g_strsplit(words, " ", -1);
    const char *path = yaml ? in_folder("sweep.yaml") : NULL;
    if (yaml)
        g_assert_true(g_file_set_contents(path, yaml, -1, NULL));
    g_autoptr(KsSweep) sweep =
        ks_sweep_read(registry, path, (const char *const *)assignments, 100, &error);
    g_autoptr(GPtrArray) cases = sweep ? ks_sweep_expand(sweep, machine, &error) : NULL;
    if (!cases)
        return ks_intern_printf("error: %s", strstr(error->message, ": ") + 2);

    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < cases->len; i++) {
        const KsCase *spec = cases->pdata[i];
        g_string_append_printf(text, "%s%s/%s", i ? " " : "", spec->backend, spec->impl);
        if (spec->threads != -1)
            g_string_append_printf(text, ":%d", (int)spec->threads);
    }
    const GPtrArray *warnings = ks_sweep_info(sweep)->warnings;
    for (guint i = 0; i < warnings->len; i++)
        g_string_append_printf(text, "; %s", strstr(warnings->pdata[i], ": ") + 2);
    return ks_intern(text->str);
}

#define ASSERT_SELECTS(machine, yaml, words, expected)                                             \
    g_assert_cmpstr(select_on(machine, yaml, words), ==, expected)

static void each_present_backend_runs_its_first_built_impl(void)
{
    ASSERT_SELECTS(laptop, NULL, "op=fft n=8", "cpu/fftw");
    ASSERT_SELECTS(gpu_node, NULL, "op=fft n=8", "cpu/fftw cuda/cufft");
}

static void all_is_every_built_impl(void)
{
    ASSERT_SELECTS(laptop, NULL, "op=fft n=8 impl=all", "cpu/fftw");
    ASSERT_SELECTS(gpu_node, NULL, "op=fft n=8 impl=all", "cpu/fftw cuda/cufft cuda/row");
    ASSERT_SELECTS(gpu_node, NULL, "op=fft n=8 impl=all backend=cuda", "cuda/cufft cuda/row");
}

static void what_is_named_is_kept_though_absent(void)
{
    ASSERT_SELECTS(laptop, NULL, "op=fft n=8 impl=cuFFT,mkl", "cuda/cufft cpu/mkl");
    ASSERT_SELECTS(laptop, NULL, "op=fft n=8 backend=CUDA", "cuda/cufft");
    ASSERT_SELECTS(laptop, NULL, "op=copy bytes=8", "cuda/memcpy");
    ASSERT_SELECTS(laptop, NULL, "op=rms_norm rows=8 hidden=8 impl=all", "torch/one torch/two");
}

static void a_name_on_several_backends_means_those_present(void)
{
    ASSERT_SELECTS(laptop, NULL, "op=wait us=1 impl=spin", "cpu/spin");
    ASSERT_SELECTS(gpu_node, NULL, "op=wait us=1 impl=spin", "cpu/spin cuda/spin");
    ASSERT_SELECTS(laptop, NULL, "op=wait us=1 impl=spin backend=cuda", "cuda/spin");
}

static void threads_multiply_only_the_cpu(void)
{
    ASSERT_SELECTS(gpu_node, NULL, "op=fft n=8 threads=1,2,auto",
                   "cpu/fftw:1 cpu/fftw:2 cpu/fftw cuda/cufft");
    ASSERT_SELECTS(gpu_node, NULL, "op=fft n=8 threads=1..1000 backend=cuda", "cuda/cufft");
}

static void an_impl_passes_over_the_ops_that_lack_it(void)
{
    ASSERT_SELECTS(laptop, "[{op: fft, n: 8}, {op: wait, us: 1, impl: sleep}]", "impl=row",
                   "cuda/row cpu/sleep");
}

static void a_row_chooses_for_itself_alone(void)
{
    ASSERT_SELECTS(laptop, "{op: wait, shapes: [{us: 1}, {us: 2, impl: sleep}, {us: 3}]}", "",
                   "cpu/spin cpu/sleep cpu/spin");
}

static void no_entry_is_lost_without_a_word(void)
{
    ASSERT_SELECTS(gpu_node, "[{op: fft, n: 8, impl: row}, {op: wait, us: 1}]", "backend=cpu",
                   "cpu/spin; leaving out fft, which has no implementation \"row\" on cpu");
    ASSERT_SELECTS(gpu_node, NULL, "op=copy bytes=8 backend=cpu,cuda",
                   "cuda/memcpy; leaving out copy on cpu, which has no implementation of it");
    ASSERT_SELECTS(gpu_node, "{op: fft, n: 8, impl: row, backend: cpu}", "",
                   "error: fft has no implementation \"row\" on cpu; leave out `backend`");
    ASSERT_SELECTS(
        gpu_node, NULL, "op=copy bytes=8 backend=cpu",
        "error: leaving out copy on cpu, which has no implementation of it; no case is left");
    ASSERT_SELECTS(gpu_node, NULL, "op=matmul size=8",
                   "error: matmul has no implementation; give one with --plugin");
}

static void an_option_that_cannot_be_looked_up_is_only_warned_of(void)
{
    ASSERT_SELECTS(
        laptop, NULL, "op=fft n=8 impl=mkl opt.x=1,2",
        "cpu/mkl; ignoring opt.x: no implementation in use that can be loaded here has it");
    ASSERT_SELECTS(laptop, "{op: fft, n: 8, impl: mkl, opt.x: 1}", "", "cpu/mkl");
}

static void a_file_may_tune_what_the_command_line_rules_out(void)
{
    const char *yaml = "{op: wait, us: 1, impl: [tiled, plain], opt: {tile: [8, 16]}}";
    ASSERT_SELECTS(laptop, yaml, "", "cpu/tiled cpu/tiled cpu/plain");
    ASSERT_SELECTS(laptop, yaml, "impl=plain", "cpu/plain");
    ASSERT_SELECTS(
        laptop, "{op: wait, us: 1, impl: tiled, opt: {tiel: 8}}", "",
        "error: no implementation in use has an option \"tiel\"; did you mean \"tile\"?");
}

/* The workload's rows as LINE.PART NAME OP DTYPE PROBLEM CHOICES: CALLS TIME SHARE lines. */
static const char *workload_of(const char *csv, const char *words)
{
    const char *path = in_folder("shapes.csv");
    g_assert_true(g_file_set_contents(path, csv, -1, NULL));
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, csv, -1);
    g_auto(GStrv) assignments = g_strsplit(ks_intern_printf("shapes=%s %s", path, words), " ", -1);
    g_autoptr(KsSweep) sweep =
        ks_sweep_read(registry, NULL, (const char *const *)assignments, 100, NULL);
    g_autoptr(GPtrArray) rows = ks_sweep_workloads(sweep);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < rows->len; i++) {
        const KsWorkloadRow *row = rows->pdata[i];
        g_assert_cmpstr(row->hash, ==, hash);
        g_assert_cmpint(!*row->problem_id, ==, g_str_equal(row->op, "other"));
        g_string_append_printf(text, "%d.%d %s %s %s %s %s: %g %g %g\n", (int)row->line,
                               (int)row->part, row->name, row->op, row->dtype, row->problem,
                               row->choices, row->calls, row->traced_s, row->share);
    }
    g_remove(path);
    return ks_intern(text->str);
}

static void a_workload_has_every_row_run_or_not(void)
{
    g_assert_cmpstr(workload_of("op,name,m,n,k,cache,calls,traced_s\n"
                                "fft,a,,8..16/x2,,cold,\"1,200\",4ms\n"
                                "other,b,,,,,3,0.5\n"
                                "matmul,c,2,3,4,,many,\n",
                                "column_major=true exclude={op:\tfft}"),
                    ==,
                    "2.0 a fft f32 n=8 cache=cold: 1200 0.002 nan\n"
                    "2.1 a fft f32 n=16 cache=cold: 1200 0.002 nan\n"
                    "3.0 b other   : 3 0.5 nan\n"
                    "4.0 c matmul f32 m=3 n=2 k=4 : nan nan nan\n");
}

static void what_an_entry_crosses_a_row_with_gives_alternatives(void)
{
    g_assert_cmpstr(workload_of("Laenge;Anzahl;Share (%)\n8;2,5;40\n",
                                "op=fft dtype=f32,f64 cache=hot,cold columns.Laenge=n "
                                "columns.Anzahl=calls"),
                    ==,
                    "2.0  fft f32 n=8 : 2.5 nan 0.4\n"
                    "2.0  fft f64 n=8 : 2.5 nan 0.4\n");
}

int main(int argc, char **argv)
{
    static const char *const plugins[] = {KS_TEST_PLUGIN_DIR "/tunable.so", NULL};
    g_test_init(&argc, &argv, NULL);
    folder = g_dir_make_tmp("ksweep-XXXXXX", NULL);
    g_assert_true(g_file_set_contents(in_folder("modules.ini"), modules, -1, NULL));
    g_assert_no_errno(symlink(KS_TEST_MODULE_DIR "/ops.so", in_folder("ops.so")));
    registry = ks_registry_new(folder, plugins, NULL);
    g_assert_nonnull(registry);

    g_test_add_func("/sweep/defaults", each_present_backend_runs_its_first_built_impl);
    g_test_add_func("/sweep/all", all_is_every_built_impl);
    g_test_add_func("/sweep/absent", what_is_named_is_kept_though_absent);
    g_test_add_func("/sweep/shared-name", a_name_on_several_backends_means_those_present);
    g_test_add_func("/sweep/threads", threads_multiply_only_the_cpu);
    g_test_add_func("/sweep/passes-over", an_impl_passes_over_the_ops_that_lack_it);
    g_test_add_func("/sweep/row", a_row_chooses_for_itself_alone);
    g_test_add_func("/sweep/lost", no_entry_is_lost_without_a_word);
    g_test_add_func("/sweep/unknowable", an_option_that_cannot_be_looked_up_is_only_warned_of);
    g_test_add_func("/sweep/ruled-out", a_file_may_tune_what_the_command_line_rules_out);
    g_test_add_func("/sweep/workload", a_workload_has_every_row_run_or_not);
    g_test_add_func("/sweep/alternatives", what_an_entry_crosses_a_row_with_gives_alternatives);
    int status = g_test_run();

    g_remove(in_folder("modules.ini"));
    g_remove(in_folder("ops.so"));
    g_remove(in_folder("sweep.yaml"));
    g_rmdir(folder);
    return status;
}
