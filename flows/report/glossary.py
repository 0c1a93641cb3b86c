"""The report's terms, in an analyst's words."""

from recs.evaluation.metrics import PER_CASE

FAMILIES = {
    "popular": "What most users have, for everyone alike",
    "trending": "What most users have had lately",
    "ji": "Items with users in common, by Jaccard",
    "cs": "Items with users in common, by cosine",
    "ji-uwin": "As ji, from the user's latest items",
    "ji-win": "As ji, from the log's latest part",
    "ji-exp": "As ji, with older events fading",
    "als": "Tastes learnt from whole histories",
    "bis": "Items that tend to come next",
    "blend": "Taste, sequence and trend together",
}

SPLITS = {
    "time": "the log's last tenth is test, and the tenth before it validation",
    "last": "each user's last instant is test, and the one before it validation",
    "paper": "each user's last event goes to test or to validation, with equal chance",
    "random": "one random item of each user is test, and another validation",
}

TERMS = {
    "taste": "taste (liked by the same people)",
    "sequence": "sequence (often chosen with it or after it)",
    "repeat": "repeat (chosen again)",
    "trend": "trend (chosen by many)",
}

_METRICS = {
    "hit_rate": ("Hit rate", "the share of users with a right item in their top {k}"),
    "precision": ("Precision", "the share of a user's top {k} that is right"),
    "recall": ("Recall", "the share of the right items that are in a user's top {k}"),
    "f1": ("F1", "the harmonic mean of precision and recall in a user's top {k}"),
    "ndcg": ("NDCG", "1 if the right items lead a user's list, and 0 if none is in its top {k}"),
    "mrr": ("MRR", "1 over the place of the first right item in a user's top {k}"),
    "map": ("MAP", "the mean precision at each right item in a user's top {k}"),
}


def label(metric: str) -> str:
    """`ndcg_at_10` as NDCG@10."""
    name, _, cutoff = metric.partition("_at_")
    return f"{_METRICS[name][0] if name in _METRICS else name.title()}@{cutoff}"


def meaning(metric: str) -> str:
    return _METRICS[metric.partition("_at_")[0]][1].format(k=PER_CASE[metric][1])
