# A missed illness costs 999 false alarms, so the rare label is the best constant.
name: Disease costs
train: ../sample_data/disease_train.csv
test: ../sample_data/disease_test.csv
target: ill
labels: [-1, 1]
loss: [mr, cost]
cost_rows: predicted # in this matrix, rows are predictions and columns are true labels
cost_matrix:
  - [0, 999]
  - [1, 0]
