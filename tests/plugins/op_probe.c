/* Lets Python call an op and the cpu backend directly, through ctypes. It is no kernel module. */
#include <dlfcn.h>
#include <ksweep/plugin.h>

#define MAX_PARAMS 32

#define PIECE 1009 /* of a generated input: a prime, so that pieces end inside its rows */

typedef struct probe {
    const ks_op *op;
    const ks_backend *backend;
    void *device;
    const char *names[MAX_PARAMS + 1];
    ks_value values[MAX_PARAMS];
    ks_problem problem;
    ks_operand operands[KS_MAX_OPERANDS + 1];
    ks_work work;
    ks_message why;
} probe;

static const ks_module *load(const char *path)
{
    return dlsym(dlopen(path, RTLD_NOW), "ksweep_module");
}

probe *probe_open(const char *ops_path, const char *cpu_path, const char *op, int dtype, int rank,
                  int ranks)
{
    probe *p = calloc(1, sizeof *p);
    const ks_op *const *ops = load(ops_path)->ops;
    while (strcmp((*ops)->name, op) != 0)
        ops++;
    p->op = *ops;
    for (int i = 0; p->op->params[i].name; i++) {
        p->names[i] = p->op->params[i].name;
        p->values[i] = p->op->params[i].fallback;
    }
    p->problem = (ks_problem){{p->names, p->values}, dtype, rank, ranks, .data = p->op->data};
    for (int i = 0; i <= KS_MAX_OPERANDS; i++)
        p->work.operands[i] = &p->operands[i];
    void *stream = NULL;
    p->backend = load(cpu_path)->backends[0];
    p->backend->open("", &p->device, &stream, &p->why);
    return p;
}

void probe_close(probe *p)
{
    p->backend->close(p->device);
    free(p);
}

/* A choice is given by its name. */
void probe_set(probe *p, const char *name, const char *text)
{
    int index = ks_index(&p->problem.params, name);
    const char *const *choices = p->op->params[index].choices;
    int64_t value = strtoll(text, NULL, 10);
    while (choices && strcmp(choices[value], text) != 0)
        value++;
    p->values[index].integer = value;
}

int probe_describe(probe *p)
{
    if (p->op->normalise)
        p->op->normalise(&p->problem.params, p->values);
    return p->op->describe(&p->problem, &p->work, &p->why);
}

void probe_set_pattern(probe *p, int operand, int64_t period, bool sparse, int64_t line_run,
                       int64_t line_count)
{
    p->operands[operand].pattern =
        (ks_pattern){period, period / 2, 4, sparse, line_run, line_count};
}

const ks_work *probe_work(const probe *p)
{
    return &p->work;
}

/* One by one, as plugin.h defines them. */
void probe_inputs(const probe *p, int operand, double *values)
{
    const ks_operand *input = &p->operands[operand];
    for (int64_t i = 0; !input->generate && i < input->count; i++)
        values[i] = ks_input(input, i);
    for (int64_t i = 0; input->generate && i < input->count; i += PIECE)
        input->generate(&p->problem, input, i, input->count - i < PIECE ? input->count - i : PIECE,
                        values + i);
}

int probe_reference(probe *p, int output, const int64_t *indices, int64_t count, double *expected)
{
    ks_reference own = p->operands[output].reference;
    return (own ? own : p->op->reference)(&p->problem, &p->work, indices, count, expected, &p->why);
}

/* `comparisons` has one for each operand. */
int probe_check(probe *p, const void *const *buffers, ks_comparison *comparisons, bool exact,
                int threads, int64_t bytes_left)
{
    return p->op->check(&(ks_check){p->op->name, &p->problem, &p->work, buffers, comparisons, exact,
                                    threads, bytes_left});
}

void probe_fill(probe *p, int operand, void *buffer)
{
    p->backend->fill(p->device, &p->operands[operand], buffer, &p->why);
}

void probe_poison(probe *p, int operand, void *buffer)
{
    p->backend->poison(p->device, &p->operands[operand], buffer, &p->why);
}

int64_t probe_scan(probe *p, int operand, const void *buffer)
{
    int64_t bad_count = -1;
    p->backend->scan(p->device, &p->operands[operand], buffer, &bad_count, &p->why);
    return bad_count;
}

void probe_gather(probe *p, int operand, const void *buffer, const int64_t *indices, int64_t count,
                  double *values)
{
    p->backend->gather(p->device, &p->operands[operand], buffer, indices, count, values, &p->why);
}

void probe_sense(probe *p, double *energy_j, double *clock_mhz)
{
    ks_sensors sensors = {NAN, NAN, NAN, NAN, NAN};
    p->backend->sense(p->device, true, &sensors);
    *energy_j = sensors.energy_j;
    *clock_mhz = sensors.clock_mhz;
}
