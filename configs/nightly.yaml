# Every suite in full. The scheduled deployment runs this config.
name: nightly
retries: 1
retry_delay: 10
suites:
  fft:
    required: true
    cases: fft.json
  train:
    required: true
    models:
      - {model: llama-small}
      - {model: llama-tiny, ranks: 2}
      - {model: llama3-1b, gpu_only: true}
      - {model: llama3-8b, seq: 2048, ranks: 8, shard: true, gpu_only: true}
    losses:
      - {precision: fp32}
      - {precision: bf16}
  ucx: {}
