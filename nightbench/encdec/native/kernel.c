/* The encoder pass and the decoder step on a CPU, in float32, for any shape of T5 or BART.
 *
 * It mirrors layers.py and torch_runner.py, and abi.py mirrors its structures. All memory is the
 * caller's. Every thread runs every function here, on its own share of the work, and each
 * function ends at a barrier. */
#include "attention.h"
#include "matmul.h"
#include "rank.h"
#include "screen.h"
#include "sparse.h"

typedef struct { const float *weight, *bias; float epsilon; } Norm; /* without a bias, RMS */

typedef struct {
    Norm norm, cross_norm, ffn_norm, adapter_norm;
    Matrix qkv, out, cross_query, cross_kv, cross_out, gate, up, down;
    const Matrix *adapters; /* fc1 and fc2 of each language in turn */
} Layer;

typedef struct {
    const Layer *layers;
    const float *embedding, *positions, *position_bias;
    Norm embedding_norm, final_norm;
    Matrix head;
    Screen screen;
    int layer_count, hidden, heads, head_size, vocab, reach, pre_norm, activation;
    float embedding_scale, attention_scale, output_scale;
} Model;

/* One row of a pass. Its keys are `length` slots from `start`: of the table, if there is one. */
typedef struct {
    int32_t id, position, language, start, length, cross_start, cross_length;
} Token;

typedef struct {
    const Model *encoder, *decoder;
    const Token *tokens;
    const int32_t *table;
    float *own_cache, *cross_cache;
    Rows hidden, normed, wide, attended, lists, logits, scores; /* `scores` has a row for each thread */
    int32_t *top_tokens;
    float *top_values;
    int count, top, log_probs, screened; /* `screened`: only the best logits are wanted */
} Pass;

typedef struct { float *data; int layer, layer_count; } LayerCache;

static HeadCache head_cache(const Model *model, LayerCache cache, int head) {
    size_t head_floats = PAGE_SLOTS * 2 * model->head_size, layer_floats = model->heads * head_floats;
    return (HeadCache){cache.data + cache.layer * layer_floats + head * head_floats,
                       cache.layer_count * layer_floats, model->head_size};
}

static Span span_of(const Pass *pass, const Token *token, int cross) {
    if (cross) return (Span){NULL, token->cross_start, token->cross_length};
    return (Span){pass->table ? pass->table + token->start : NULL, token->start, token->length};
}

static void normalise_row(float *out, const float *in, int size, const Norm *norm, float scale) {
    const int whole = size - size % LANES;
    float mean = 0;
    vec sum = {0}, squares = {0};
    if (norm->bias) {
        for (int i = 0; i < whole; i += LANES) sum += load(in + i);
        for (int i = whole; i < size; i++) mean += in[i];
        mean = (mean + lane_sum(sum)) / size;
    }
    for (int i = 0; i < whole; i += LANES) squares += (load(in + i) - mean) * (load(in + i) - mean);
    float variance = lane_sum(squares);
    for (int i = whole; i < size; i++) variance += (in[i] - mean) * (in[i] - mean);
    const float factor = 1 / sqrtf(variance / size + norm->epsilon);
    const float *weight = norm->weight, *bias = norm->bias;
    for (int i = 0; i < whole; i += LANES) {
        vec v = (load(in + i) - mean) * factor * load(weight + i);
        store(out + i, (bias ? v + load(bias + i) : v) * scale);
    }
    for (int i = whole; i < size; i++) {
        float v = (in[i] - mean) * factor * weight[i];
        out[i] = (bias ? v + bias[i] : v) * scale;
    }
}

static Rows normalise(const Thread *thread, const Pass *pass, const Model *model, const Norm *norm,
                      Rows out, float scale) {
    Share rows = share(thread, pass->count);
    for (int r = rows.first; r < rows.end; r++)
        normalise_row(row(out, r), row(pass->hidden, r), model->hidden, norm, scale);
    barrier(thread);
    return out;
}

static void project(const Thread *thread, const Pass *pass, const Matrix *matrix, Rows in, Rows out) {
    multiply(thread, (Product){matrix, in, out, IDENTITY, SET}, pass->count);
}

/* A block's input. */
static Rows enter(const Thread *thread, const Pass *pass, const Model *model, const Norm *norm) {
    return model->pre_norm ? normalise(thread, pass, model, norm, pass->normed, 1) : pass->hidden;
}

/* A block's last product, added to the hidden state. */
static void leave(const Thread *thread, const Pass *pass, const Model *model, const Norm *norm,
                  const Matrix *matrix, Rows in) {
    Product product = {matrix, in, pass->hidden, IDENTITY, ADD};
    if (matrix->sparse) multiply_sparse(thread, product, pass->count, pass->lists);
    else multiply(thread, product, pass->count);
    if (!model->pre_norm) normalise(thread, pass, model, norm, pass->hidden, 1);
}

static void embed(const Thread *thread, const Pass *pass, const Model *model) {
    Share rows = share(thread, pass->count);
    const size_t size = model->hidden;
    for (int r = rows.first; r < rows.end; r++) {
        const Token *token = &pass->tokens[r];
        float *out = row(pass->hidden, r);
        for (size_t i = 0; i < size; i++)
            out[i] = model->embedding[token->id * size + i] * model->embedding_scale;
        for (size_t i = size; i % COLUMNS; i++) out[i] = 0; /* products add to the padding too */
        if (model->pre_norm) continue;
        for (size_t i = 0; i < size; i++) out[i] += model->positions[token->position * size + i];
        normalise_row(out, out, size, &model->embedding_norm, 1);
    }
    barrier(thread);
}

/* Copies each row's keys and values, which start at `column` of `wide`, to its slot. */
static void remember(const Thread *thread, const Pass *pass, const Model *model, LayerCache cache,
                     int column, int cross) {
    const int size = model->head_size;
    Share items = share(thread, (int64_t)model->heads * pass->count);
    for (int item = items.first; item < items.end; item++) {
        const int head = item / pass->count, r = item % pass->count;
        const Token *token = &pass->tokens[r];
        const float *from = row(pass->wide, r) + column + head * size;
        unsigned slot = slot_at(span_of(pass, token, cross), token->position);
        float *key = key_at(head_cache(model, cache, head), slot);
        memcpy(key, from, size * sizeof(float));
        memcpy(key + size, from + model->heads * size, size * sizeof(float));
    }
    barrier(thread);
}

/* Head by head, so that beams, and the tokens of one input, find their shared keys still cached. */
static void attention(const Thread *thread, const Pass *pass, const Model *model, LayerCache cache,
                      int cross) {
    const int items = model->heads * pass->count;
    FOR_EACH(item, thread, items) {
        const int head = item / pass->count, r = item % pass->count, column = head * model->head_size;
        const Token *token = &pass->tokens[r];
        Bias bias = {NULL, model->reach, token->position};
        if (!cross && model->position_bias)
            bias.table = model->position_bias + head * (2 * model->reach + 1);
        Keys keys = {head_cache(model, cache, head), span_of(pass, token, cross)}, next = {0};
        if (pass->table && item + 1 < items) /* the encoder's keys are in the CPU's cache */
            next = (Keys){head_cache(model, cache, (item + 1) / pass->count),
                          span_of(pass, &pass->tokens[(item + 1) % pass->count], cross)};
        attend(row(pass->attended, r) + column, row(pass->wide, r) + column, model->attention_scale,
               keys, next, bias, row(pass->scores, thread->index));
    }
    barrier(thread);
}

static void self_attention(const Thread *thread, const Pass *pass, const Model *model,
                           const Layer *layer, LayerCache cache) {
    project(thread, pass, &layer->qkv, enter(thread, pass, model, &layer->norm), pass->wide);
    remember(thread, pass, model, cache, model->heads * model->head_size, 0);
    attention(thread, pass, model, cache, 0);
    leave(thread, pass, model, &layer->norm, &layer->out, pass->attended);
}

static void cross_attention(const Thread *thread, const Pass *pass, const Model *model,
                            const Layer *layer, LayerCache cache) {
    Rows in = enter(thread, pass, model, &layer->cross_norm);
    project(thread, pass, &layer->cross_query, in, pass->wide);
    attention(thread, pass, model, cache, 1);
    leave(thread, pass, model, &layer->cross_norm, &layer->cross_out, pass->attended);
}

/* One of the adapter's two products, for each run of rows that share a language. */
static void by_language(const Thread *thread, const Pass *pass, Product product) {
    for (int first = 0, end = 0; first < pass->count; first = end) {
        const int language = pass->tokens[first].language;
        while (end < pass->count && pass->tokens[end].language == language) end++;
        Product part = product;
        part.matrix += 2 * language;
        part.in = from_row(product.in, first), part.out = from_row(product.out, first);
        multiply(thread, part, end - first);
    }
}

static void feed_forward(const Thread *thread, const Pass *pass, const Model *model,
                         const Layer *layer) {
    const int activation = model->activation;
    Rows in = enter(thread, pass, model, &layer->ffn_norm), wide = pass->wide;
    if (layer->gate.panels) {
        multiply(thread, (Product){&layer->gate, in, wide, activation, SET}, pass->count);
        multiply(thread, (Product){&layer->up, in, wide, IDENTITY, MULTIPLY}, pass->count);
    } else {
        multiply(thread, (Product){&layer->up, in, wide, activation, SET}, pass->count);
    }
    leave(thread, pass, model, &layer->ffn_norm, &layer->down, wide);
    if (!layer->adapters) return;
    in = normalise(thread, pass, model, &layer->adapter_norm, pass->normed, 1);
    by_language(thread, pass, (Product){layer->adapters, in, wide, activation, SET});
    by_language(thread, pass, (Product){layer->adapters + 1, wide, pass->hidden, IDENTITY, ADD});
}

/* Leaves the output in `hidden`. `own_cache` is scratch space for one layer. */
static void encoder_pass(const Thread *thread, const void *argument) {
    const Pass *pass = argument;
    const Model *model = pass->encoder, *decoder = pass->decoder;
    embed(thread, pass, model);
    for (int i = 0; i < model->layer_count; i++) {
        self_attention(thread, pass, model, &model->layers[i], (LayerCache){pass->own_cache, 0, 1});
        feed_forward(thread, pass, model, &model->layers[i]);
    }
    if (model->pre_norm) normalise(thread, pass, model, &model->final_norm, pass->hidden, 1);
    for (int i = 0; decoder && i < decoder->layer_count; i++) {
        project(thread, pass, &decoder->layers[i].cross_kv, pass->hidden, pass->wide);
        remember(thread, pass, decoder, (LayerCache){pass->cross_cache, i, decoder->layer_count}, 0, 1);
    }
}

static void choose_tokens(const Thread *thread, const Pass *pass, const Model *model) {
    const Product head = {&model->head, pass->hidden, pass->logits, IDENTITY, SET};
    const Screen *screen = pass->screened && model->screen.scale ? &model->screen : NULL;
    const Share rows = share(thread, pass->count);
    if (screen) {
        for (int r = rows.first; r < rows.end; r++)
            round_row(row(pass->normed, r), row(pass->hidden, r), model->hidden);
        barrier(thread);
        project(thread, pass, &screen->rounded, pass->normed, pass->logits);
    } else {
        project(thread, pass, &model->head, pass->hidden, pass->logits);
    }
    FOR_EACH(r, thread, pass->count) {
        int32_t *tokens = pass->top_tokens + (size_t)r * pass->top;
        float *values = pass->top_values + (size_t)r * pass->top;
        if (screen)
            refine_row(screen, &head, row(pass->normed, r), r, model->vocab, pass->top, tokens, values);
        rank_row(row(pass->logits, r), model->vocab, pass->top, pass->log_probs, tokens, values);
    }
}

static void decoder_step(const Thread *thread, const void *argument) {
    const Pass *pass = argument;
    const Model *model = pass->decoder;
    embed(thread, pass, model);
    for (int i = 0; i < model->layer_count; i++) {
        const Layer *layer = &model->layers[i];
        self_attention(thread, pass, model, layer, (LayerCache){pass->own_cache, i, model->layer_count});
        cross_attention(thread, pass, model, layer, (LayerCache){pass->cross_cache, i, model->layer_count});
        feed_forward(thread, pass, model, layer);
    }
    if (model->pre_norm)
        normalise(thread, pass, model, &model->final_norm, pass->hidden, model->output_scale);
    choose_tokens(thread, pass, model);
}

void encode(Team *team, const Pass *pass) { run(team, encoder_pass, pass); }
void decode(Team *team, const Pass *pass) { run(team, decoder_step, pass); }

/* What the caller must know to lay out memory for this build. */
const struct { int lanes, columns, page_slots, has_float16, has_pairs; } geometry = {
    LANES, COLUMNS, PAGE_SLOTS, HAS_FLOAT16, HAS_PAIRS};
