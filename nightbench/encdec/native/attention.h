/* Attention of one query and one head over cache slots. Heads are padded to whole vectors. */
#pragma once
#include "vector.h"

/* A cache is [page][layer][head][slot in the page][key, value][head size]: a head's tokens lie
 * together, and the slots in use touch little memory. */
#define PAGE_SLOTS 16

typedef struct { float *data; size_t page_stride; int head_size; } HeadCache;

INLINE float *key_at(HeadCache cache, unsigned slot) {
    return cache.data + slot / PAGE_SLOTS * cache.page_stride + slot % PAGE_SLOTS * 2 * cache.head_size;
}

/* The slots that a query sees: those in `table` or, without one, a run from `start`. */
typedef struct { const int32_t *table; int start, length; } Span;

INLINE unsigned slot_at(Span span, int index) { return span.table ? span.table[index] : span.start + index; }

/* T5's score for each key position minus query position, from -reach to reach. */
typedef struct { const float *table; int reach, position; } Bias;

/* Turns scores into e^(score - largest), and returns their sum. There is room for a vector more. */
INLINE float exponentiate(float *scores, int count) {
    vec best = splat(-INFINITY), sum = {0};
    store(scores + count, best);
    for (int i = 0; i < count; i += LANES) best = larger(best, load(scores + i));
    float top = lane_max(best);
    for (int i = 0; i < count; i += LANES) {
        vec e = exp_negative(load(scores + i) - top);
        store(scores + i, e);
        sum += e;
    }
    return lane_sum(sum);
}

INLINE void mix(float *out, const float *weights, float scale, HeadCache cache, Span span,
                int offset, int vectors) {
    vec sums[8] = {0};
    for (int i = 0; i < span.length; i++) {
        const float *value = key_at(cache, slot_at(span, i)) + cache.head_size + offset;
        UNROLL for (int j = 0; j < vectors; j++) sums[j] += weights[i] * load(value + j * LANES);
    }
    UNROLL for (int j = 0; j < vectors; j++) store(out + offset + j * LANES, sums[j] * scale);
}

INLINE void attend_sized(float *out, const float *query, float scale, HeadCache cache, Span span,
                         Bias bias, float *restrict scores) {
    const int size = cache.head_size;
    for (int i = 0; i < span.length; i++) {
        const float *key = key_at(cache, slot_at(span, i));
        vec sum = {0};
        for (int d = 0; d < size; d += LANES) sum += load(query + d) * load(key + d);
        scores[i] = lane_sum(sum) * scale;
    }
    for (int i = 0; bias.table && i < span.length; i++)
        scores[i] += bias.table[bias.reach + MAX(-bias.reach, MIN(bias.reach, i - bias.position))];
    float share = 1 / exponentiate(scores, span.length);
    int d = 0;
    for (; d + 8 * LANES <= size; d += 8 * LANES) mix(out, scores, share, cache, span, d, 8);
    for (; d + 4 * LANES <= size; d += 4 * LANES) mix(out, scores, share, cache, span, d, 4);
    for (; d < size; d += LANES) mix(out, scores, share, cache, span, d, 1);
}

static void attend(float *out, const float *query, float scale, HeadCache cache, Span span,
                   Bias bias, float *scores) {
    if (cache.head_size == 64) /* nearly every model's; as a constant, it unrolls the loops */
        attend_sized(out, query, scale, (HeadCache){cache.data, cache.page_stride, 64}, span, bias, scores);
    else
        attend_sized(out, query, scale, cache, span, bias, scores);
}
