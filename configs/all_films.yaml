# All of a user's five-star films: a set, predicted as a set or as an order.
name: All five-star films
train: ../sample_data/films_train.csv
test: ../sample_data/films_test.csv
target: five_star
target_space: set
separator: space
labels: 1..1682
loss: [f1, ndcg@10, map@10]
metrics: [f1, ndcg@10, map@10, precision@10, recall@10]
