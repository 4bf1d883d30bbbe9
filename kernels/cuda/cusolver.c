/* solve and eigh on cuSOLVER, through its 64-bit interface. The checkers judge the results, so
 * nothing waits to read `info`. */
#include <cusolverDn.h>

#include "cuda/status.h"
#include "ops/eigh.h"

/* A process has one case in hand. The handle and its settings last from one to the next. */
static cusolverDnHandle_t handle;
static cusolverDnParams_t settings;
static struct {
    int64_t n;
    cudaDataType type, real_type;
    size_t device_bytes, host_bytes;
    void *on_device, *on_host;
    int64_t *pivots;
    int *info;
} solver;

static ks_status check(cusolverStatus_t status, ks_message *why)
{
    if (status == CUSOLVER_STATUS_SUCCESS)
        return KS_OK;
    if (status == CUSOLVER_STATUS_ALLOC_FAILED)
        return ks_fail(why, KS_OOM, "cuSOLVER ran out of memory");
    return ks_fail(why, KS_ERROR, "cuSOLVER failed with cusolverStatus_t %d", status);
}

static ks_status begin(ks_task *task, void *stream, const char *algorithm)
{
    ks_solver_shape shape = ks_solver_shape_of(task->problem);
    bool is_double = task->problem->dtype == KS_F64;
    solver.n = shape.n;
    solver.real_type = is_double ? CUDA_R_64F : CUDA_R_32F;
    solver.type = !shape.is_complex ? solver.real_type : is_double ? CUDA_C_64F : CUDA_C_32F;
    snprintf(task->algorithm.text, sizeof task->algorithm.text, "%s", algorithm);
    KS_TRY(handle ? KS_OK : check(cusolverDnCreate(&handle), &task->why));
    KS_TRY(settings ? KS_OK : check(cusolverDnCreateParams(&settings), &task->why));
    return check(cusolverDnSetStream(handle, stream), &task->why);
}

static ks_status take_workspace(ks_task *task, cusolverStatus_t sized)
{
    if (sized == CUSOLVER_STATUS_INVALID_VALUE || sized == CUSOLVER_STATUS_NOT_SUPPORTED)
        return ks_fail(&task->why, KS_UNSUPPORTED, "cuSOLVER does not take so large a matrix");
    KS_TRY(check(sized, &task->why));
    solver.on_device = task->scratch(task, (int64_t)solver.device_bytes + 1);
    solver.on_host = malloc(solver.host_bytes + 1);
    solver.pivots = task->scratch(task, solver.n * (int64_t)sizeof(int64_t));
    solver.info = task->scratch(task, sizeof(int));
    if (solver.on_device && solver.on_host && solver.pivots && solver.info)
        return KS_OK;
    return ks_fail(&task->why, KS_OOM, "cuSOLVER needs %.3g GB of workspace",
                   1e-9 * solver.device_bytes);
}

static void release(ks_task *task)
{
    free(solver.on_host);
    solver.on_host = NULL;
}

/* cuSOLVER works in place. */
static ks_status copy(ks_task *task, void *const *operands, int to, int from, void *stream)
{
    const ks_operand *source = task->work->operands[from];
    return cuda_status(cudaMemcpyAsync(operands[to], operands[from],
                                       source->count * ks_dtype_bytes(source->dtype),
                                       cudaMemcpyDeviceToDevice, stream),
                       &task->why);
}

static ks_status prepare_solve(ks_task *task, void *const *operands, void *stream)
{
    KS_TRY(begin(task, stream, "Xgetrf + Xgetrs"));
    return take_workspace(
        task, cusolverDnXgetrf_bufferSize(handle, settings, solver.n, solver.n, solver.type,
                                          operands[KS_SOLVE_A], solver.n, solver.type,
                                          &solver.device_bytes, &solver.host_bytes));
}

static ks_status run_solve(ks_task *task, void *const *operands, void *stream)
{
    int64_t n = solver.n;
    void *a = operands[KS_SOLVE_A];
    KS_TRY(copy(task, operands, KS_SOLVE_X, KS_SOLVE_B, stream));
    KS_TRY(check(cusolverDnXgetrf(handle, settings, n, n, solver.type, a, n, solver.pivots,
                                  solver.type, solver.on_device, solver.device_bytes,
                                  solver.on_host, solver.host_bytes, solver.info),
                 &task->why));
    return check(cusolverDnXgetrs(handle, settings, CUBLAS_OP_N, n, 1, solver.type, a, n,
                                  solver.pivots, solver.type, operands[KS_SOLVE_X], n, solver.info),
                 &task->why);
}

static ks_status prepare_eigh(ks_task *task, void *const *operands, void *stream)
{
    task->waits = true;
    KS_TRY(begin(task, stream, "Xsyevd"));
    return take_workspace(
        task, cusolverDnXsyevd_bufferSize(
                  handle, settings, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER, solver.n,
                  solver.type, operands[KS_EIGH_V], solver.n, solver.real_type, operands[KS_EIGH_W],
                  solver.type, &solver.device_bytes, &solver.host_bytes));
}

static ks_status run_eigh(ks_task *task, void *const *operands, void *stream)
{
    KS_TRY(copy(task, operands, KS_EIGH_V, KS_EIGH_A, stream));
    return check(
        cusolverDnXsyevd(handle, settings, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER,
                         solver.n, solver.type, operands[KS_EIGH_V], solver.n, solver.real_type,
                         operands[KS_EIGH_W], solver.type, solver.on_device, solver.device_bytes,
                         solver.on_host, solver.host_bytes, solver.info),
        &task->why);
}

static const char *library(void)
{
    static char text[48];
    int major = 0, minor = 0, patch = 0;
    cusolverGetProperty(MAJOR_VERSION, &major);
    cusolverGetProperty(MINOR_VERSION, &minor);
    cusolverGetProperty(PATCH_LEVEL, &patch);
    snprintf(text, sizeof text, "cuSOLVER %d.%d.%d", major, minor, patch);
    return text;
}

static const ks_impl solve = {
    .name = "cusolver",
    .op = "solve",
    .backend = "cuda",
    .help = "NVIDIA's LU with partial pivoting",
    .prepare = prepare_solve,
    .run = run_solve,
    .release = release,
};

static const ks_impl eigh = {
    .name = "cusolver",
    .op = "eigh",
    .backend = "cuda",
    .help = "NVIDIA's eigensolver, by divide and conquer",
    .prepare = prepare_eigh,
    .run = run_eigh,
    .release = release,
};

static const ks_impl *const impls[] = {&solve, &eigh, NULL};

KS_MODULE(.impls = impls, .library = library);
