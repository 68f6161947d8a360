# The shape of Llama 3.2 1B.
family: llama3
layers: 16
hidden: 2048
heads: 32
kv_heads: 8
ffn: 8192
vocab: 128256
seq: 2048
