# Do two forecasts of generated daily sales beat the last value, and the last week?
name: Store sales
train: ../sample_data/sales_train.csv
test: ../sample_data/sales_test.csv
target: units
time: date
series: store
season: 7
horizon: all # all 28 days were forecast at the end of train
loss: mase
metrics: [mase, rmse]
models:
  moving_average: {prediction: moving_average}
  weekday_model: {prediction: weekday_model}
gates:
  - {model: weekday_model, metric: mase, beats: baseline}
