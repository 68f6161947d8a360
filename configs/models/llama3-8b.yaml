# The shape of Llama 3 8B.
family: llama3
layers: 32
hidden: 4096
heads: 32
kv_heads: 8
ffn: 14336
vocab: 128256
seq: 8192
