# Does a model beat the best constants? The exit status is 1 if a gate fails.
name: Bank model
train: ../sample_data/bank_train.csv
test: ../sample_data/bank_test.csv
target: subscribed
labels: [no, yes]
loss: [nll, cost]
metrics: [nll, cost, auc]
cost_matrix: # the model's probabilities become the decisions of least expected cost
  no: {yes: 1}
  yes: {no: 20}
id: client # joins the prediction file to the test rows
models:
  logit: {file: ../sample_data/bank_predictions.csv, probability: p_yes}
slices: job
gates:
  - {model: logit, metric: nll, beats: baseline}
  - {model: logit, metric: auc, min: 0.7}
