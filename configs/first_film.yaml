# Which of 1,682 films gets a user's first five stars?
name: First five-star film
train: ../sample_data/films_train.csv
test: ../sample_data/films_test.csv
target: first_five_star
target_space: nominal
labels: 1..1682
loss: [mr, accuracy@10, nll]
smoothing: 0.1 # without it, a film unseen in train makes the NLL infinite
