# Each loss has its own best constant: the mean, the median, and neither.
name: House prices
train: ../sample_data/houses_train.csv
test: ../sample_data/houses_test.csv
target: price
target_space: continuous
epsilon: 50000 # a miss of up to 50,000 costs nothing
loss: [rmse, mae, mae_eps]
