# Every suite in full. The scheduled deployment runs this config.
name: nightly
retries: 1
retry_delay: 10
suites:
  fft:
    required: true
    cases: fft.json
  ucx: {}
