# Most clients say no, but a missed subscriber costs 20 calls: so call everyone.
name: Bank marketing
train: ../sample_data/bank_train.csv
test: ../sample_data/bank_test.csv
target: subscribed
target_space: binary
loss: [mr, cost, nll, squared_hinge]
cost_matrix: # true label -> predicted label -> cost
  no: {yes: 1}
  yes: {no: 20}
