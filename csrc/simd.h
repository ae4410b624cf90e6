/* One table of vector loops for each instruction set, chosen at run time. */

#include <stddef.h>
#include <stdint.h>

#define BLOCK 64    /* frames scored at once */
#define MAX_TILE 6  /* every TILE_ROWS divides this */

typedef float quad __attribute__((vector_size(16), aligned(4)));

struct simd {
    void (*multiply)(const float *, int, ptrdiff_t, ptrdiff_t, const float *, int, float *);
    void (*log_sum)(const float *, int, float *);
    void (*dot_rows)(const float *, int, int, const float *, float *);
    void (*add_scaled)(double *, double, const float *, int);
};

#define NAME(name) name##_portable
#define TARGET
#define LANES 4
#define TILE_ROWS 2
#define TILE_VECTORS 4
#include "simd_kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define NAME(name) name##_avx2
#define TARGET __attribute__((target("avx2,fma")))
#define LANES 8
#define TILE_ROWS 6
#define TILE_VECTORS 2
#define VECTOR_MAX _mm256_max_ps
#include "simd_kernels.h"

#define NAME(name) name##_avx512
#define TARGET __attribute__((target("avx512f,fma")))
#define LANES 16
#define TILE_ROWS 6
#define TILE_VECTORS 4
#define VECTOR_MAX _mm512_max_ps
#include "simd_kernels.h"
#endif

/* Level 0 is portable, 1 is AVX2 and 2 is AVX-512. NULL where the processor lacks it. */
static const struct simd *simd_level(int level) {
#ifdef __x86_64__
    if (level == 2 && __builtin_cpu_supports("avx512f")) return &simd_avx512;
    if (level == 1 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return &simd_avx2;
#endif
    return level == 0 ? &simd_portable : NULL;
}

/* out[frame][column] = tile[column][frame], for a tile of BLOCK frames. */
static inline void transpose(const float *tile, int columns, int frames, float *out, size_t stride) {
    int frame = 0;
    for (; frame + 4 <= frames && columns % 4 == 0; frame += 4)
        for (int column = 0; column < columns; column += 4) {
            const quad *in = (const quad *)(tile + column * BLOCK + frame);
            quad a = in[0], b = in[BLOCK / 4], c = in[2 * BLOCK / 4], d = in[3 * BLOCK / 4];
            for (int i = 0; i < 4; i++)
                *(quad *)(out + (frame + i) * stride + column) = (quad){a[i], b[i], c[i], d[i]};
        }
    for (; frame < frames; frame++)
        for (int column = 0; column < columns; column++)
            out[frame * stride + column] = tile[column * BLOCK + frame];
}
