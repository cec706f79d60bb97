# Three quantiles per day, against the same quantiles of the train rows. The data is generated.
name: Quantile forecast
train: ../sample_data/demand_train.csv
test: ../sample_data/demand_test.csv
target: demand
loss: wis
metrics: [wis, pinball@0.9, coverage@0.8]
models:
  forecast: {quantiles: {0.1: p10, 0.5: p50, 0.9: p90}}
gates:
  - {model: forecast, metric: wis, beats: baseline}
  - {model: forecast, metric: coverage@0.8, min: 0.7, max: 0.9}
