"""The weights that the fusion starts from, and that pick the candidates.

They were fitted jointly on the development splits of several collections, with no records and with a few.
Those of `ridge_ngram`, `like_title` and `echo` were then raised, so that a single correction shows.
"""

PRIOR = {
    "name_count": 0.11,
    "label_length": -0.2,
    "qualified": -0.78,
    "meaning_nearest": 0.0,
    "meaning_mass": 0.0,
    "meaning_centroid": 0.48,
    "meaning_title": 0.27,
    "ngram_nearest": 0.0,
    "ngram_centroid": 5.75,
    "ngram_title": 2.42,
    "contained": 2.61,
    "contained_title": 0.0,
    "match": 0.0,
    "match_longest": 1.02,
    "match_title": 0.0,
    "match_count": 0.01,
    "match_length": 0.0,
    "ridge_ngram": 2.0,
    "ridge_meaning": 1.3,
    "votes": 0.17,
    "nearest_ngram": 1.78,
    "nearest_meaning": 1.97,
    "frequency": 0.16,
    "seen": 0.0,
    "like_title": 7.0,
    "echo": 7.0,
    "linear": 0.38,
    "linear_root": 0.0,
    "frequent": -0.14,
    "broader": 1.92,
    "narrower": 0.74,
    "siblings": 0.88,
    "topic": 0.0,
    "sibling_frequency": 0.2,
    "has_narrower": -0.15,
    "best_meaning_nearest": -0.57,
    "best_ngram_centroid": 0.02,
    "best_ngram_title": -2.76,
    "best_frequency": -0.47,
    "best_votes": 1.23,
    "vocabulary_size": -0.68,
}
# Added when picking candidates: the fitted fusion comes to trust accepted records more than the prior does.
PICKING = {"frequency": 0.4, "linear": 4.0, "ridge_ngram": 2.0}
BIAS = 2.08
