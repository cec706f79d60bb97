# A unit short loses that day's margin, and a unit left over costs 0.2. The data is generated.
name: Newsvendor
train: ../sample_data/demand_train.csv
test: ../sample_data/demand_test.csv
target: demand
custom_losses:
  stock_cost: "margin * max(y_true - y_pred, 0) + 0.2 * max(y_pred - y_true, 0)"
loss: stock_cost
metrics: [stock_cost, mae, bias]
by: day_type
models:
  median_forecast: {prediction: p50}
  cost_aware_order: {prediction: order}
