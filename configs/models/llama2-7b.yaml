# The shape of Llama 2 7B.
family: llama2
layers: 32
hidden: 4096
heads: 32
ffn: 11008
vocab: 32000
seq: 4096
