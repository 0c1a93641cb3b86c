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

SETTINGS = {
    "taste": "Weight of the tastes learnt from whole histories",
    "sequence": "Weight of what was counted to come next",
    "transitions": "Weight of what is predicted to come next",
    "affinity": "Weight of what is predicted to go together",
    "repeat": "Weight of having had the item before",
    "trend": "Weight of recent popularity",
    "log_trend": "Weight of recent popularity, with the top items damped",
    "log_popularity": "Weight of all-time popularity; below 0 favours rising items",
    "half_life": "Days until an event counts half in the trend",
    "factors": "How many numbers describe a taste",
    "alpha": "How much a hit counts against no hit",
    "regularization": "How strongly tastes are kept simple",
    "confidence": "How further hits add up",
    "iterations": "The most rounds of learning tastes",
    "max_gap": "How many steps apart two items may be to form a pair",
    "gap_power": "How fast a pair fades with its gap",
    "reverse_factor": "How far pairs also reach backward",
    "reverse_weight": "What a pair counts in reverse order",
    "pair_half_life": "Days until a pair counts half",
    "target_power": "How much popular items are held back",
    "shrinkage": "How much rare items' pairs are doubted",
    "power": "How far strong pairs stand out from weak ones",
    "neighbors": "How many related items each item keeps",
    "active_window": "How many of a user's latest steps count",
    "window_ratio": "The latest share of the log that counts",
    "decay": "How fast older events fade",
    "max_user_items": "Users with more items than this form no pairs",
    "embedding_factors": "How many numbers describe an item in transitions and affinity",
    "epochs": "The most passes to learn transitions and affinity",
    "transition_sharpness": "How much transitions favour the likeliest items",
    "affinity_sharpness": "How much affinity favours the likeliest items",
    "taste_recency": "How fast older history fades in taste",
    "sequence_recency": "How fast older history fades in sequence",
    "transition_recency": "How fast older history fades in transitions",
    "affinity_recency": "How fast older history fades in affinity",
    "repeat_recency": "How fast older history fades in repeats",
    "length_power": "How much a long history is scaled down",
    "seed": "Fixes the random start",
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
