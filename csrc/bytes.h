/* Sixteen bytes at a time, with the instructions that every x86-64 or Arm processor has. */

#include <stddef.h>
#include <stdint.h>

#define WINDOW 80

typedef uint8_t bytes __attribute__((vector_size(16), aligned(1)));
#define EACH_VECTOR _Pragma("GCC unroll 8") for (int v = 0; v < WINDOW / 16; v++)

#ifdef __SSE2__
#include <emmintrin.h>
static inline bytes lesser(bytes a, bytes b) { return (bytes)_mm_min_epu8((__m128i)a, (__m128i)b); }
#else
static inline bytes lesser(bytes a, bytes b) { return b ^ ((a ^ b) & (bytes)(a < b)); }
#endif

/* least = the least of `first` and the listed rows of `table`; sum = least + addend, up to 255.
 * All are rows of WINDOW bytes, and `first`, `least` and `sum` may be NULL. */
static inline void least_row(const uint8_t *first, const uint8_t *table, const int32_t *rows,
                             int count, uint8_t *least, const uint8_t *addend, uint8_t *sum) {
    bytes low[WINDOW / 16];
    EACH_VECTOR low[v] = first ? ((const bytes *)first)[v] : ~(bytes){0};
    for (int i = 0; i < count; i++)
        EACH_VECTOR low[v] = lesser(low[v], ((const bytes *)(table + (size_t)rows[i] * WINDOW))[v]);
    if (least) EACH_VECTOR ((bytes *)least)[v] = low[v];
    if (sum) EACH_VECTOR ((bytes *)sum)[v] = low[v] + lesser(((const bytes *)addend)[v], ~low[v]);
}
