/* Find a row's best tokens without computing most of its logits.
 *
 * An integer product gives each logit an upper bound. With x and w rounded to X and W,
 *     x.w = X.W + x.(w - W) + (x - X).W  <=  X.W + |x| |w - W| + |x - X| |W|
 * by Cauchy and Schwarz. Every logit whose bound reaches the best ones is then computed as usual,
 * so the tokens and their logits are, bit for bit, those of the full product. */
#pragma once
#include "matmul.h"
#include "rank.h"

typedef struct {
    Matrix rounded;                           /* int8; two inputs count as one */
    const float *scale, *error, *norm, *bias; /* of each token: W's unit, |w - W|, |W| and bias */
} Screen;

typedef struct { float scale, norm, error; } Rounding; /* X's unit, |x| and |x - X| */

/* Writes X as int16, small enough that no sum overflows, and after it the Rounding. */
static void round_row(float *out, const float *x, int size) {
    float largest = FLT_MIN * 0x1p16f;
    double norm = 0, error = 0;
    for (int i = 0; i < size; i++) largest = MAX(fabsf(x[i]), largest), norm += (double)x[i] * x[i];
    const float scale = largest / (MIN(INT16_MAX, INT32_MAX / 127 / size) - 1);
    for (int i = 0; i < size + size % 2; i++) {
        const float value = i < size && isfinite(norm) ? x[i] : 0;
        const int16_t rounded = lrintf(value / scale);
        const double lost = value - (double)rounded * scale;
        error += lost * lost;
        memcpy((char *)out + 2 * i, &rounded, 2);
    }
    /* The second term covers float32's own rounding, in the logit and in its bound. */
    Rounding rounding = {scale, sqrt(norm), sqrt(error) + (size + 16) * FLT_EPSILON * sqrt(norm)};
    memcpy(out + (size + 1) / 2, &rounding, sizeof rounding);
}

/* Turns row `r` of the integer product into bounds, and those that matter into logits. */
static void refine_row(const Screen *screen, const Product *head, const float *rounded, int r,
                       int vocab, int top, int32_t *tokens, float *values) {
    float *logits = row(head->out, r);
    Rounding x;
    memcpy(&x, rounded + screen->rounded.inputs, sizeof x);
    for (int i = 0; i < screen->rounded.outputs; i += LANES) {
        vec product = __builtin_convertvector((ivec)load(logits + i), vec) * x.scale;
        vec slack = x.norm * load(screen->error + i) + x.error * load(screen->norm + i);
        store(logits + i, product * load(screen->scale + i) + slack + load(screen->bias + i));
    }
    rank_row(logits, vocab, top, 0, tokens, values);
    float least = isnan(values[0]) ? -INFINITY : INFINITY; /* `top` logits are known to reach it */
    for (int i = 0; i < top; i++) {
        multiply_block(head, r, 1, tokens[i] / COLUMNS * GROUP);
        least = MIN(least, logits[tokens[i]]);
    }
    for (int group = 0; group * COLUMNS < vocab; group++) {
        ivec below = ~(ivec){0};
        UNROLL for (int i = 0; i < COLUMNS; i += LANES)
            below &= load(logits + group * COLUMNS + i) < least;
        int needed = lane_bits(~below) != 0;
        for (int i = 0; needed && i < top; i++) needed = tokens[i] / COLUMNS != group;
        if (needed) multiply_block(head, r, 1, group * GROUP);
    }
}
