/* The best tokens of one row of logits. */
#pragma once
#include "vector.h"

#define CHUNK (8 * LANES) /* rows are padded to a multiple of this */

/* Writes the `top` best, the lowest id first among equals. A row that is not finite gives NaN. */
static void rank_row(float *logits, int count, int top, int log_probs, int32_t *tokens,
                     float *values) {
    vec zero_if_finite = {0};
    for (int i = count; i % CHUNK; i++) logits[i] = -FLT_MAX;
    for (int i = 0; i < top; i++) tokens[i] = 0, values[i] = -INFINITY;
    for (int start = 0; start < count; start += CHUNK) {
        vec best = load(logits + start), zeros = {0};
        UNROLL for (int i = 0; i < CHUNK; i += LANES) {
            vec v = load(logits + start + i);
            best = larger(best, v);
            zeros += v * 0.f;
        }
        zero_if_finite += zeros;
        if (!lane_bits(best > values[top - 1])) continue;
        for (int token = start; token < MIN(start + CHUNK, count); token++) {
            if (!(logits[token] > values[top - 1])) continue;
            int place = top - 1;
            for (; place && logits[token] > values[place - 1]; place--)
                tokens[place] = tokens[place - 1], values[place] = values[place - 1];
            tokens[place] = token, values[place] = logits[token];
        }
    }
    if (log_probs) {
        const float largest = values[0];
        double total = 0;
        for (int start = 0; start < count; start += CHUNK) {
            vec sum = {0};
            UNROLL for (int i = 0; i < CHUNK; i += LANES)
                sum += exp_negative(load(logits + start + i) - largest);
            total += lane_sum(sum);
        }
        for (int i = 0; i < top; i++) values[i] = (values[i] - largest) - (float)log(total);
    }
    if (lane_sum(zero_if_finite) != 0) values[0] = NAN;
}
