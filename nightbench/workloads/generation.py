"""Times the executor's torch path beside transformers' `generate`, on one seeded model.

The model has the shape of t5-small, so the times are those of the real one, with no network.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import torch
import transformers

from nightbench import encdec
from nightbench.workloads import timing
from nightbench.workloads.device import open_device, synchronizer

_T5_SMALL = {"vocab_size": 32128, "d_model": 512, "d_kv": 64, "d_ff": 2048, "num_layers": 6}
NEW_TOKENS = 32
_REQUESTS, _INPUT_TOKENS = 32, 24
_SAMPLES, _BUDGET = 5, 5.0


def seeded_model() -> Any:
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model("t5", decoder_start_token_id=0, **_T5_SMALL)
    return transformers.AutoModelForSeq2SeqLM.from_config(config).eval()  # type: ignore[no-untyped-call]


def seeded_load(model: Any, count: int, beams: int = 1) -> tuple[list[encdec.Request], Any]:
    """Requests that each give `NEW_TOKENS`, and a call of `generate` that does the same work."""
    ids = torch.randint(2, model.config.vocab_size, (count, _INPUT_TOKENS))
    requests = [
        encdec.Request(row, NEW_TOKENS, beams, min_length=NEW_TOKENS + 1) for row in ids.tolist()
    ]
    ids = ids.to(model.device)
    options = {"min_new_tokens": NEW_TOKENS, "max_new_tokens": NEW_TOKENS, "num_beams": beams}
    return requests, partial(model.generate, ids, attention_mask=torch.ones_like(ids), **options)


def main(kind: str) -> None:
    device = open_device(kind)
    model = seeded_model()
    settings = encdec.ExecutorConfig(
        device=device.type, kernel="torch", max_batch_size=_REQUESTS, max_beam_width=1
    )
    with tempfile.TemporaryDirectory() as scratch:
        model.save_pretrained(Path(scratch, "model"))
        engine = encdec.build_engine(Path(scratch, "model"), Path(scratch, "engine"))
        with encdec.Executor(engine.folder, settings) as executor:
            requests, peer = seeded_load(model.to(device), _REQUESTS)
            contenders = {"executor": partial(executor.generate, requests), "generate": peer}
            for name, generate in contenders.items():
                generate()  # captures the graphs
                seconds = timing.sample(
                    generate, synchronizer(device), count=_SAMPLES, budget=_BUDGET
                )
                print(f"{name} rate: {_REQUESTS * NEW_TOKENS / median(seconds):.6g} tokens/s")
            reason = executor.graph_reason
            print("graphs:", f"not used: {reason}" if reason else "replayed")
            print(f"replayed steps: {executor.replayed_steps}")


if __name__ == "__main__":
    main(sys.argv[1])
