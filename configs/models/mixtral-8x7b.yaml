# The shape of Mixtral 8x7B.
family: mixtral
layers: 32
hidden: 4096
heads: 32
kv_heads: 8
ffn: 14336
experts: 8
topk: 2
vocab: 32000
seq: 4096
