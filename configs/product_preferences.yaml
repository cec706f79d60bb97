# Customers compared some products, as in "A>B>C; D>E". Which one order agrees most?
name: Product preferences
train: ../sample_data/preferences_train.csv
test: ../sample_data/preferences_test.csv
target: preference
target_space: ranking
loss: [auc, mr]
