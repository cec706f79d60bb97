# Costs that depend on the row: a missed fraud costs its amount. The data is generated.
name: Fraud costs
train: ../sample_data/payments_train.csv
test: ../sample_data/payments_test.csv
target: fraud
labels: [no, yes]
loss: cost
metrics: [cost]
cost_matrix: # true label -> action -> a number, or a formula of columns
  no: {yes: 5 + 0.02 * amount}
  yes: {no: amount, yes: 5}
models:
  scorer: {probability: p_fraud}
