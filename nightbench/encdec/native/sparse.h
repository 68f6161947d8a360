/* The product after a ReLU, which leaves most inputs at zero: in T5, about nine in ten.
 *
 * Skipping a zero changes no sum. The matrix is stored in strips of a whole group of panels, so
 * that one input's weights fill whole cache lines. */
#pragma once
#include "matmul.h"

#define BATCH 8 /* rows that a thread takes at a time */

/* What is not zero in a row. The first entry's `place` is the number of those after it. */
typedef struct { int32_t place; float value; } Entry;

static void find_nonzero(Entry *entries, const float *values, int size) {
    int count = 0;
    for (int start = 0; start < size; start += GROUP * LANES) {
        uint64_t bits = 0;
        UNROLL for (int i = 0; i < GROUP; i++)
            bits |= (uint64_t)lane_bits(load(values + start + i * LANES) != 0.f) << i * LANES;
        for (; bits; bits &= bits - 1) {
            const int place = start + __builtin_ctzll(bits);
            entries[++count] = (Entry){place, values[place]};
        }
    }
    while (count && entries[count].place >= size) count--; /* the row's padding */
    entries[0].place = count;
}

INLINE void sparse_strip(const Product *p, int r, const Entry *entries, int group, int last,
                         int format) {
    const size_t step = step_bytes(format), width = GROUP * step, strip = p->matrix->inputs * width;
    const char *weights = p->matrix->panels + group * strip, *next = last ? weights : weights + strip;
    vec sums[2 * GROUP] = {0}, flat[2 * GROUP];
    for (int i = 1; i <= entries[0].place; i++) {
        const size_t k = entries[i].place;
        UNROLL for (size_t line = 0; line < width; line += CACHE_LINE)
            __builtin_prefetch(next + k * width + line, 0, 2);
        UNROLL for (int j = 0; j < GROUP; j++) {
            vec low, high;
            widen(weights + k * width + j * step, format, &low, &high);
            sums[2 * j] += entries[i].value * low;
            sums[2 * j + 1] += entries[i].value * high;
        }
    }
    UNROLL for (int j = 0; j < 2 * GROUP; j++) flat[j] = sums[j];
    emit(p, flat, r, 1, group * GROUP, GROUP);
}

/* As `multiply`. `lists` is scratch space, with a row for each row. */
static void multiply_sparse(const Thread *thread, Product p, int rows, Rows lists) {
    const int groups = p.matrix->outputs / COLUMNS, batches = (rows + BATCH - 1) / BATCH;
    Share own = share(thread, rows);
    for (int r = own.first; r < own.end; r++)
        find_nonzero((Entry *)row(lists, r), row(p.in, r), p.matrix->inputs);
    barrier(thread);
    FOR_EACH(item, thread, groups * batches) {
        const int group = item / batches, first = item % batches * BATCH;
        const int last = group + 1 == groups;
        for (int r = first; r < MIN(first + BATCH, rows); r++) {
            const Entry *list = (const Entry *)row(lists, r);
            __builtin_prefetch(row(lists, r + 1));
            switch (p.matrix->format) {
            case FLOAT32: sparse_strip(&p, r, list, group, last, FLOAT32); break;
            case BFLOAT16: sparse_strip(&p, r, list, group, last, BFLOAT16); break;
            case FLOAT16: if (HAS_FLOAT16) sparse_strip(&p, r, list, group, last, FLOAT16);
            }
        }
    }
    barrier(thread);
}
