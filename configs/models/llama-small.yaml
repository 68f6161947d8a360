# A Llama of 7 million parameters, for a nightly run on a CPU.
family: llama2
layers: 4
hidden: 256
heads: 8
kv_heads: 4
ffn: 704
vocab: 8192
seq: 256
