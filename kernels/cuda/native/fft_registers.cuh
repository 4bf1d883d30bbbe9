/* Complex arithmetic, and forward transforms of up to 16 points within one thread's registers. */
#pragma once

constexpr int MAX_RADIX = 16;

__device__ inline float2 operator+(float2 a, float2 b)
{
    return {a.x + b.x, a.y + b.y};
}

__device__ inline float2 operator-(float2 a, float2 b)
{
    return {a.x - b.x, a.y - b.y};
}

__device__ inline float2 operator*(float2 a, float2 b)
{
    return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

/* z * exp(-2 pi i steps / Turn). With `steps` constant after unrolling, quarter turns are free. */
template <int Turn> __device__ __forceinline__ float2 rotated(float2 z, int steps)
{
    static_assert(MAX_RADIX % Turn == 0);
    constexpr float cosines[] = {1, 0.923879532511f, 0.707106781187f, 0.382683432365f};
    int sixteenths = steps * (MAX_RADIX / Turn), rest = sixteenths % 4;
    if (sixteenths & 8)
        z = {-z.x, -z.y};
    if (sixteenths & 4)
        z = {z.y, -z.x};
    return rest == 0 ? z : z * float2{cosines[rest], -cosines[4 - rest]};
}

/* In place, with input and output in natural order. */
template <int Radix> __device__ __forceinline__ void butterfly(float2 (&z)[Radix])
{
    if constexpr (Radix > 1) {
        constexpr int half = Radix / 2;
        float2 even[half], odd[half];
#pragma unroll
        for (int i = 0; i < half; i++) {
            even[i] = z[2 * i];
            odd[i] = z[2 * i + 1];
        }
        butterfly(even);
        butterfly(odd);
#pragma unroll
        for (int i = 0; i < half; i++) {
            float2 turned = rotated<Radix>(odd[i], i);
            z[i] = even[i] + turned;
            z[i + half] = even[i] - turned;
        }
    }
}
