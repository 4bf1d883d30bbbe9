#include "model/original.h"

#include <string.h>

/* `words` has a space before and after each. */
static gboolean is_among(const char *name, const char *words)
{
    g_autofree char *word = g_strconcat(" ", name, " ", NULL);
    return strstr(words, word) != NULL;
}

gboolean ks_is_original_column(const char *name)
{
    return is_among(
        name, " case_id problem_id sweep name op tier backend impl dtype problem timer"
              " residency pinned cache load threads verify warmup samples precision max_time_s"
              " timeout_s options env repeat flop_count byte_count run device rank mode host"
              " model uuid shared members member_count library algorithm started status message"
              " rel_error tolerance median_s mean_s min_s max_s stddev_s ci_low_s ci_high_s"
              " setup_s wall_s sample_offset sample_count calls_per_sample converged gflops"
              " gbytes_s busbw_gbytes_s power_w energy_j clock_mhz temperature_c throttled ");
}

gboolean ks_is_original_parameter(const char *name)
{
    return is_among(
        name, " m n k batch trans_a trans_b rows hidden input_mean n2 n3 inverse kind"
              " in_channels height width out_channels kernel_h kernel_w stride_h stride_w pad_h"
              " pad_w dilation_h dilation_w groups bias layout bytes direction us group ");
}

gboolean ks_is_original_definition(const char *name)
{
    return is_among(
        name, " cpu cuda matmul matmul_bias_relu layer_norm fft conv2d copy wait all_reduce"
              " all_gather reduce_scatter broadcast all_to_all wait/cpu/spin wait/cpu/sleep"
              " wait/cuda/spin copy/cpu/stream copy/cuda/memcpy layer_norm/cpu/simd"
              " layer_norm/cpu/onednn layer_norm/cuda/onepass matmul/cpu/openblas matmul/cpu/mkl"
              " matmul/cpu/onednn matmul/cuda/cublas matmul_bias_relu/cpu/openblas"
              " matmul_bias_relu/cpu/openblas_unfused matmul_bias_relu/cpu/onednn"
              " matmul_bias_relu/cuda/cublas matmul_bias_relu/cuda/cublas_unfused fft/cpu/fftw"
              " fft/cpu/mkl fft/cuda/cufft fft/cuda/row fft/cuda/packed conv2d/cpu/onednn"
              " conv2d/cpu/im2col conv2d/cuda/cudnn conv2d/cuda/im2col all_reduce/cpu/mpi"
              " all_gather/cpu/mpi reduce_scatter/cpu/mpi broadcast/cpu/mpi all_to_all/cpu/mpi"
              " all_reduce/cuda/nccl all_gather/cuda/nccl reduce_scatter/cuda/nccl"
              " broadcast/cuda/nccl all_to_all/cuda/nccl ");
}
