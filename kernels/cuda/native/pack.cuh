/* Width neighbouring elements that move in one memory access, and are computed with in f32. */
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <type_traits>

constexpr int WIDEST_ACCESS_BYTES = sizeof(uint4);

/* Early toolkits have no __ldg of bf16 for cards before Ampere, so 16-bit types go as integers. */
template <typename T> __device__ T load_read_only(const T *from)
{
    auto bits = __ldg((const std::conditional_t<sizeof(T) == 2, unsigned short, T> *)from);
    T value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

template <typename T, int Width> struct Pack {
    /* How a pack lies in memory. */
    using Stored = std::conditional_t<Width == 1, T, uint4>;
    static_assert(sizeof(Stored) == Width * sizeof(T));
    static constexpr int WIDTH = Width;

    float values[Width];

    __device__ static Pack load(const Stored *from)
    {
        Stored stored = load_read_only(from);
        T elements[Width];
        memcpy(elements, &stored, sizeof stored);
        Pack pack;
        for (int i = 0; i < Width; i++)
            pack.values[i] = (float)elements[i];
        return pack;
    }

    __device__ Stored rounded() const
    {
        T elements[Width];
        for (int i = 0; i < Width; i++)
            elements[i] = (T)values[i];
        Stored stored;
        memcpy(&stored, elements, sizeof stored);
        return stored;
    }

    __device__ Pack operator-(float amount) const
    {
        Pack pack;
        for (int i = 0; i < Width; i++)
            pack.values[i] = values[i] - amount;
        return pack;
    }

    __device__ float sum() const
    {
        float total = values[0];
        for (int i = 1; i < Width; i++)
            total += values[i];
        return total;
    }

    __device__ float sum_of_squares() const
    {
        float total = 0;
        for (float value : values)
            total += value * value;
        return total;
    }
};
