"""Tiny random models, with transformers as the reference. No size is a multiple of a vector."""

import random

import torch

from nightbench.encdec import Request

VOCAB = 67
FAMILIES = ("t5", "flan", "bart")
TIMEOUT = 120

_SETTINGS = {
    "beam_width": "num_beams",
    "forced_bos_id": "forced_bos_token_id",
    "forced_eos_id": "forced_eos_token_id",
    "eos_id": "eos_token_id",
}


def make_model(family, **changes):
    import transformers

    if family == "bart":
        settings = {
            "d_model": 36,
            "encoder_layers": 2,
            "decoder_layers": 3,
            "encoder_attention_heads": 4,
            "decoder_attention_heads": 2,
            "encoder_ffn_dim": 50,
            "decoder_ffn_dim": 45,
            "max_position_embeddings": 64,
            "scale_embedding": True,
            "forced_eos_token_id": None,
        }
        config = transformers.BartConfig(**{"vocab_size": VOCAB, **settings, **changes})
    else:
        settings = {
            "d_model": 34,
            "d_kv": 19,
            "d_ff": 70,
            "num_heads": 4,
            "num_layers": 4,
            "num_decoder_layers": 3,
            "relative_attention_num_buckets": 8,
            "relative_attention_max_distance": 12,
            "decoder_start_token_id": 0,
        }
        if family == "flan":
            settings |= {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
        config = transformers.T5Config(**{"vocab_size": VOCAB, **settings, **changes})
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(1)
        model = transformers.AutoModelForSeq2SeqLM.from_config(config).eval()
        if family == "flan":
            model.lm_head.weight = torch.nn.Parameter(torch.empty_like(model.shared.weight))
        # The default initialisation leaves biases at 0 and repeats one token, which tests little.
        for name, parameter in model.named_parameters():
            if parameter.dim() == 1:
                parameter.normal_(1.0 if "norm.weight" in name or "ing.weight" in name else 0, 0.1)
            elif (
                "relative" in name or "positions" in name or ("shared" in name and family != "bart")
            ):
                parameter.normal_(0, 1)
            else:
                gain = 0.4 if name.endswith(".q.weight") else 1.6
                parameter.normal_(0, gain * parameter.shape[1] ** -0.5)
        if family == "bart":
            model.final_logits_bias.normal_(0, 0.3)
    return model


def prompts(count, seed=0, longest=30):
    rng = random.Random(seed)
    lengths = [1, longest, *(rng.randint(2, longest) for _ in range(count))][:count]
    return [[rng.randrange(3, VOCAB) for _ in range(length)] for length in lengths]


def reference(model, input_ids, decoder_input_ids=None, **settings):
    """Every beam that transformers gives for one request, the best first and unpadded."""
    settings = {_SETTINGS.get(name, name): value for name, value in settings.items()}
    if (beams := settings.get("num_beams", 1)) > 1:
        settings = {"early_stopping": True, "num_return_sequences": beams, **settings}
    else:
        settings = {
            k: v for k, v in settings.items() if k not in ("early_stopping", "length_penalty")
        }
    if decoder_input_ids:
        settings["decoder_input_ids"] = torch.tensor([decoder_input_ids])
    ids = torch.tensor([input_ids])
    output = model.generate(ids, attention_mask=torch.ones_like(ids), **settings).tolist()
    eos = settings.get("eos_token_id", model.config.eos_token_id)
    start = len(decoder_input_ids or [0])
    return [beam[: beam.index(eos, start) + 1] if eos in beam[start:] else beam for beam in output]


def tokens(results):
    return [result.token_ids for result in results]


def lasting(steps, ids=(5, 6, 7), **options):
    """A request that takes exactly so many steps."""
    return Request(ids, steps, min_length=steps + 1, **options)
