/* The vector loops, written once. simd.h includes this file for each instruction set, with
 * NAME(), TARGET, LANES, and the register tile of TILE_ROWS Gaussians by TILE_VECTORS vectors. */

typedef float NAME(floats) __attribute__((vector_size(4 * LANES), aligned(4)));
typedef int32_t NAME(ints) __attribute__((vector_size(4 * LANES), aligned(4)));
#define VF NAME(floats)
#define VI NAME(ints)
#define INLINE static inline TARGET __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

INLINE VF NAME(all)(float value) { return value - (VF){0}; }

INLINE VF NAME(max)(VF a, VF b) {
#ifdef VECTOR_MAX
    return VECTOR_MAX(a, b);
#else
    VI greater = a > b;
    return (VF)((greater & (VI)a) | (~greater & (VI)b));
#endif
}

/* 2**x for x <= 0, to a relative error of 4e-6. */
INLINE VF NAME(exp2)(VF x) {
    const float rounder = 12582912.0f; /* 1.5 * 2**23: adding it leaves round(x) in the low bits */
    x = NAME(max)(x, NAME(all)(-100.0f));
    VF shifted = x + rounder, f = x - (shifted - rounder);
    VF p = 1.0f + f * (0.69312420f + f * (0.24022235f + f * (0.05590643f + f * 0.00967101f)));
    return (VF)((VI)p + ((VI)shifted << 23));
}

/* The natural log of a positive normal number, to 1e-6. */
INLINE VF NAME(log)(VF x) {
    VI exponent = ((VI)x - 0x3F3504F3) >> 23; /* leaves a mantissa in [sqrt(1/2), sqrt(2)) */
    VF m = (VF)((VI)x - (exponent << 23)), s = (m - 1.0f) / (m + 1.0f), q = s * s;
    VF series = s * (2.0f + q * (0.66666667f + q * (0.4f + q * 0.29f)));
    return series + __builtin_convertvector(exponent, VF) * 0.69314718f;
}

/* out[row][frame] = weights[row][depth] + weights[row][:depth] . inputs[:depth][frame], for
 * `rows` rounded up to whole tiles and `frames` rounded up to whole vectors. */
static TARGET void NAME(multiply)(const float *weights, int rows, ptrdiff_t stride,
                                  ptrdiff_t depth, const float *inputs, int frames, float *out) {
    for (int row = 0; row < rows; row += TILE_ROWS)
        for (int frame = 0; frame < frames; frame += TILE_VECTORS * LANES) {
            const float *w = weights + row * stride;
            VF sums[TILE_ROWS][TILE_VECTORS];
            UNROLL for (int r = 0; r < TILE_ROWS; r++)
                UNROLL for (int v = 0; v < TILE_VECTORS; v++)
                    sums[r][v] = NAME(all)(w[r * stride + depth]);
            for (ptrdiff_t d = 0; d < depth; d++) {
                const VF *x = (const VF *)(inputs + d * BLOCK + frame);
                UNROLL for (int r = 0; r < TILE_ROWS; r++)
                    UNROLL for (int v = 0; v < TILE_VECTORS; v++)
                        sums[r][v] += w[r * stride + d] * x[v];
            }
            UNROLL for (int r = 0; r < TILE_ROWS; r++)
                UNROLL for (int v = 0; v < TILE_VECTORS; v++)
                    ((VF *)(out + (row + r) * BLOCK + frame))[v] = sums[r][v];
        }
}

/* out[frame] = ln(sum over rows of 2**values[row][frame]). */
static TARGET void NAME(log_sum)(const float *values, int rows, float *out) {
    for (int frame = 0; frame < BLOCK; frame += 4 * LANES) {
        VF top[4], sum[4] = {{0}};
        UNROLL for (int v = 0; v < 4; v++) top[v] = ((const VF *)(values + frame))[v];
        for (int row = 1; row < rows; row++)
            UNROLL for (int v = 0; v < 4; v++)
                top[v] = NAME(max)(top[v], ((const VF *)(values + row * BLOCK + frame))[v]);
        for (int row = 0; row < rows; row++)
            UNROLL for (int v = 0; v < 4; v++)
                sum[v] += NAME(exp2)(((const VF *)(values + row * BLOCK + frame))[v] - top[v]);
        UNROLL for (int v = 0; v < 4; v++)
            ((VF *)(out + frame))[v] = top[v] * 0.69314718f + NAME(log)(sum[v]);
    }
}

/* out[row] = weights[row] . x, where `length` is a multiple of 16. */
static TARGET void NAME(dot_rows)(const float *weights, int rows, int length, const float *x,
                                  float *out) {
    for (int row = 0; row < rows; row++, weights += length) {
        union { VF whole; quad parts[LANES / 4]; } sum = {{0}};
        for (int i = 0; i < length; i += LANES)
            sum.whole += *(const VF *)(weights + i) * *(const VF *)(x + i);
        quad four = sum.parts[0];
        UNROLL for (int i = 1; i < LANES / 4; i++) four += sum.parts[i];
        out[row] = (four[0] + four[2]) + (four[1] + four[3]);
    }
}

/* sums += scale * x. */
static TARGET void NAME(add_scaled)(double *restrict sums, double scale, const float *restrict x,
                                    int length) {
    for (int i = 0; i < length; i++) sums[i] += scale * x[i];
}

static const struct simd NAME(simd) = {
    NAME(multiply), NAME(log_sum), NAME(dot_rows), NAME(add_scaled),
};

#undef VF
#undef VI
#undef NAME
#undef TARGET
#undef LANES
#undef TILE_ROWS
#undef TILE_VECTORS
#undef VECTOR_MAX
