# The best predictor that knows only the district, and the error that it leaves.
name: House prices by district
train: ../sample_data/houses_train.csv
test: ../sample_data/houses_test.csv
target: price
loss: [rmse, mae]
by: district
decompose: true
