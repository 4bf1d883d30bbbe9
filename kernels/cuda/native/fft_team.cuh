/* A Stockham FFT of one row of N points, by a team of N / Points threads.
 *
 * Before and after every pass, thread `lane` holds points lane, lane + THREADS, ... in registers,
 * so the row is read and written once, coalesced and in natural order. A pass joins transforms of
 * length Span into longer ones. Its radix is Points; the last pass takes whatever is left.
 * Between passes the team exchanges points through shared memory. */
#pragma once

#include "cuda/native/fft_registers.cuh"

template <int N, int Points> struct FftTeam {
    static constexpr int THREADS = N / Points;
    static constexpr int SHARED_POINTS = N + THREADS; /* with the gaps of padded() */

    unsigned lane;
    float2 *shared; /* SHARED_POINTS of the team's own */
    float2 held[Points];

    /* `sign` is 1 for forward and -1 for inverse, which is forward between two conjugations. */
    __device__ __forceinline__ void transform(const float2 *input, float2 *output, float sign)
    {
#pragma unroll
        for (int i = 0; i < Points; i++) {
            held[i] = (input + lane)[i * THREADS];
            held[i].y *= sign;
        }
        passes_up_to<last_span()>();
#pragma unroll
        for (int i = 0; i < Points; i++)
            (output + lane)[i * THREADS] = {held[i].x, held[i].y * sign};
    }

    __device__ static constexpr int last_span()
    {
        int span = 1;
        while (span * Points < N)
            span *= Points;
        return span;
    }

    /* Recursing backwards puts every sine and cosine before the first use of the input, where
     * they hide in the wait for memory. That is about as fast as a table, and needs none. */
    template <int Span> __device__ __forceinline__ void passes_up_to()
    {
        if constexpr (Span == 1) {
            butterfly(held);
        } else {
            constexpr int radix = N / Span < Points ? N / Span : Points;
            float2 twiddles[radix];
#pragma unroll
            for (int leg = 1; leg < radix; leg++)
                if ((leg & (leg - 1)) == 0)
                    sincospif(-2.0f * leg / (Span * radix) * (int)(lane % Span), &twiddles[leg].y,
                              &twiddles[leg].x);
            passes_up_to<Span / Points>();
            exchange_after<Span / Points>();
            twiddled_butterflies(twiddles);
        }
    }

    /* `twiddles` arrives with the legs that are powers of two. The others are products of at
     * most four of those, which keeps them within a few roundings. */
    template <int Radix>
    __device__ __forceinline__ void twiddled_butterflies(float2 (&twiddles)[Radix])
    {
        constexpr int count = Points / Radix;
#pragma unroll
        for (int leg = 1; leg < Radix; leg++)
            if (leg & (leg - 1))
                twiddles[leg] = twiddles[leg & (leg - 1)] * twiddles[leg & -leg];
#pragma unroll
        for (int i = 0; i < count; i++) {
            float2 legs[Radix] = {held[i]};
#pragma unroll
            for (int leg = 1; leg < Radix; leg++)
                legs[leg] = held[i + leg * count] * rotated<Points>(twiddles[leg], i * leg);
            butterfly(legs);
#pragma unroll
            for (int leg = 0; leg < Radix; leg++)
                held[i + leg * count] = legs[leg];
        }
    }

    template <int Span> __device__ __forceinline__ void exchange_after()
    {
        float2 *to = shared + padded<Span>(lane / Span * Span * Points + lane % Span);
        const float2 *from = shared + padded<Span>(lane);
        if (Span > 1)
            wait_for_team(); /* to finish reading the last exchange */
#pragma unroll
        for (int i = 0; i < Points; i++)
            to[padded<Span>(i * Span)] = held[i];
        wait_for_team();
#pragma unroll
        for (int i = 0; i < Points; i++)
            held[i] = from[padded<Span>(i * THREADS)];
    }

    /* Leaves gaps that spread an exchange's strided writes over the banks. Two indices with no bit
     * in common may be padded separately and added, which makes each point's offset a constant. */
    template <int Span> __device__ static unsigned padded(unsigned index)
    {
        constexpr int bank_points = 16;
        constexpr int read_run = THREADS < bank_points ? THREADS : bank_points;
        constexpr int period = Span * Points > read_run ? Span * Points : read_run;
        return Span < bank_points ? index + index / period * Span : index;
    }

    /* Neither barrier waits for threads that have exited. */
    __device__ static void wait_for_team()
    {
        if (THREADS <= 32)
            __syncwarp();
        else
            __syncthreads();
    }
};
