# A Llama of 0.9 million parameters, which trains in seconds on a CPU.
family: llama2
layers: 2
hidden: 128
heads: 4
kv_heads: 2
ffn: 352
vocab: 2048
seq: 128
