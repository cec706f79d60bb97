labels: [0, 1]
cost_matrix: [[0, 1], [20, 0]]
models:
  m: {probability: p}
