"""The model families that NeMo knows by name, and what each name implies."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Family:
    name: str
    mlp_matrices: int
    vocab: int
    causal: bool = True
    classic: bool = False  # NeMo takes ffn = 4 * hidden and no grouped queries


# A name that holds two of these means the earlier one, as in NeMo.
FAMILIES = (
    Family("gpt3", 2, 51_200, classic=True),
    Family("llama2", 3, 32_000),
    Family("llama3", 3, 128_256),
    Family("nemotron", 2, 256_000),
    Family("mixtral", 3, 32_000),
    Family("bert", 2, 29_000, causal=False, classic=True),
)
FAMILY_NAMES = ", ".join(family.name for family in FAMILIES)
# After a delimiter, a digit may begin a size and not a version: llama-30b, llama_3b, gpt-3.6b.
_NOT_A_SIZE = r"(?!\d|(?:\.\d+)?[bm](?![a-z]))"


def find_family(name: str) -> Family | None:
    """The family named anywhere in `name`, whatever the case and the delimiters."""
    for family in FAMILIES:
        stem, version = family.name[:-1], family.name[-1]
        apart = rf"|{stem}[\W_]+v?{version}{_NOT_A_SIZE}" if version.isdigit() else ""
        if re.search(family.name + apart, name.lower()):
            return family
    return None
