"""Model families, each translated to the one set of tensors that the runners know.

| Name                                              | Shape                                     |
| `embedding.weight`                                | vocabulary, hidden                        |
| `positions.weight`, `embedding_norm.*`            | BART only                                 |
| `position_bias.weight`, `final_norm.weight`       | T5 only; heads, 2 * reach + 1             |
| `layers.N.{query,key,value,out}.*`, `norm.*`      | a matrix is outputs, inputs               |
| `layers.N.cross_{query,key,value,out,norm}.*`     | decoder only                              |
| `layers.N.{up,gate,down,ffn_norm}.*`              | `gate` only if the block is gated         |
| `head.weight`, `head.bias`                        | decoder only; no weight if it is tied     |
"""

from nightbench.encdec.checkpoint import Checkpoint
from nightbench.encdec.families.bart import Bart
from nightbench.encdec.families.base import Family
from nightbench.encdec.families.t5 import T5

__all__ = ["Family", "identify"]


def identify(checkpoint: Checkpoint) -> Family:
    config = checkpoint.config
    kind = config.data.get("model_type")
    if kind not in ("t5", "bart"):
        raise config.error(
            ["model_type"],
            f"unsupported model type {kind!r}; the builder takes T5, Flan-T5 and BART",
        )
    return config.validate(T5) if kind == "t5" else config.validate(Bart)
