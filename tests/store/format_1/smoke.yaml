suites:
  fft: {backend: torch, cases: ["65536", "30 30 30 -t 2 -o --double"], iterations: 3}
  encdec: {requests: 2, rounds: 3}
  train:
    models: [{model: llama-tiny, steps: 12}]
    losses: [{tokens: 128, classes: 1000, hidden: 64, budget: 0.1}]
  ucx: {cases: [pingpong, bcast/1024/sys_run], sizes: [8], samples: 3}
  command:
    cases:
      - name: echo
        run: [echo, "took {n} ms"]
        matrix: {n: [2]}
        metrics: [{name: time, regex: 'took (\S+) ms', unit: ms, better: lower}]
