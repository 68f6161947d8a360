"""Holds the formula, and our reading of config.json, to PyTorch's count of the real models."""

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForMaskedLM

from nightbench.flops import Job, read_model
from nightbench.flops.huggingface import GATED, UNGATED

SEQ = 24
SMALL = {
    "num_hidden_layers": 3,
    "hidden_size": 64,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "intermediate_size": 80,
    "vocab_size": 200,
    "moe_intermediate_size": 48,
    "first_k_dense_replace": 1,
    "decoder_sparse_step": 2,
    "interleave_moe_layer_step": 2,
    "num_experts_per_tok": 2,
    "pad_token_id": 0,
}
SPECIAL = {
    "deepseek_v2": {"num_key_value_heads": 8, "q_lora_rank": None, "head_dim": None},
    "deepseek_v3": {"num_key_value_heads": 8, "head_dim": None},
    "falcon": {"head_dim": None},
    "gpt_bigcode": {"num_key_value_heads": None},
    "gptj": {"rotary_dim": 4},
    "llama4_text": {"num_local_experts": 2},  # transformers runs every expert on every token
    "opt": {"word_embed_proj_dim": 64},
}


def count(config, folder, batch=1, seq=SEQ):
    """PyTorch's count and ours, which like NeMo's leaves out routers and BERT's head."""
    config.save_pretrained(folder)
    shape = read_model(folder / "config.json").shape
    options = {"experts_implementation": "batched_mm"} if shape.experts else {}
    kind = AutoModelForCausalLM if shape.causal else AutoModelForMaskedLM
    needs_values = config.model_type in ("bloom", "opt")  # they find positions from the mask
    with torch.device("cpu" if needs_values else "meta"):
        model = kind.from_config(
            config, attn_implementation="eager", dtype=torch.bfloat16, **options
        )
        tokens = torch.zeros(batch, seq, dtype=torch.long)
        mask = None if needs_values else torch.zeros(batch, 1, seq, seq, dtype=torch.bfloat16)
        with FlopCounterMode(display=False) as counter:
            model.eval()(tokens, attention_mask=mask, use_cache=False).logits.sum().backward()
    gates = shape.experts + (config.model_type == "qwen2_moe")  # it gates its shared expert too
    left_out = gates * (shape.layers - shape.dense_layers) + (0 if shape.causal else shape.hidden)
    counted = counter.get_total_flops() - 6 * batch * seq * shape.hidden * left_out
    return counted, Job(shape, batch, seq, 1).flops_per_step()


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        ("llama", {}),
        ("llama", {"num_key_value_heads": 8, "intermediate_size": 14336, "vocab_size": 128_256}),
        ("mixtral", {}),
    ],
    ids=["dense", "grouped-query", "mixture-of-experts"],
)
def test_full_width_models(kind, sizes, tmp_path):
    config = AutoConfig.for_model(kind, num_hidden_layers=2, **sizes)
    counted, ours = count(config, tmp_path, batch=2, seq=4096)
    assert counted == ours


@pytest.mark.parametrize("kind", sorted(GATED | UNGATED))
def test_every_known_model_type(kind, tmp_path):
    defaults = AutoConfig.for_model(kind)
    sizes = {key: value for key, value in SMALL.items() if hasattr(defaults, key)}
    special = SPECIAL.get(kind, {})
    sizes = {k: v for k, v in (sizes | special).items() if v is not None or k == "q_lora_rank"}
    counted, ours = count(AutoConfig.for_model(kind, **sizes), tmp_path)
    assert counted == ours
