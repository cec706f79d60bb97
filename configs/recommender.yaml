# A recommender against the most popular films that each user has not seen. The data is generated.
name: Film recommendations
train: ../sample_data/ratings_train.csv
test: ../sample_data/ratings_test.csv
query: user
target: film
relevance: rating
min_relevance: 3
loss: ndcg@10
metrics: [ndcg@10, recall@10, mrr@10, hit_rate@10]
models:
  factors: {file: ../sample_data/ratings_run.csv, item: film, score: score}
