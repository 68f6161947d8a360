# A little of every suite: shows within a minute or two that a host is set up.
name: smoke
suites:
  fft:
    required: true
    cases: ["65536", "100 100 100 -t 2 -o", "256 256 -t 1 --double"]
    budget: 2
  encdec:
    model: google-t5/t5-small
    requests: 6
    rounds: 3
  train:
    required: true
    models: [{model: llama-tiny, steps: 12}]
    losses: [{tokens: 512, classes: 8000, hidden: 128, budget: 0.5}]
  ucx:
    cases: [collectives/send-recv] # once in each mode
  command:
    cases:
      - name: saxpy
        requires: [cc]
        build: {run: [cc, -O2, saxpy.c, -o, saxpy], inputs: [saxpy.c]}
        run: [./saxpy, "{size}"]
        matrix: {size: [10000, 4000000]}
        must_match: ['^0 wrong values']
        metrics:
          - {name: time, regex: 'took (\S+) ms', unit: ms, better: lower}
