"""Fitting ALS until the loss is within 0.1% of a peer's after 15 iterations."""

from dataclasses import replace

import numpy as np
from irspack import IALSRecommender
from scipy import sparse

import recs
from benchmarks.peers import implicit_als, with_confidence
from recs import threads

ALPHA = REGULARIZATION = 10.0  # the defaults

Factors = tuple[np.ndarray, np.ndarray]


def peer_fits(hits: sparse.csr_matrix, factors: int) -> dict:
    """Each peer's public call, on a matrix made beforehand. All minimise the same loss."""
    confidence, excess = with_confidence(hits, ALPHA), hits * np.float32(ALPHA)

    def implicit() -> Factors:
        with threads.serial_blas():
            model = implicit_als(factors, REGULARIZATION)
            model.fit(confidence, show_progress=False)
        return model.user_factors, model.item_factors

    def irspack() -> Factors:
        same_loss = {"alpha0": 1.0, "reg": REGULARIZATION, "nu": 0.0, "loss_type": "ORIGINAL"}
        model = IALSRecommender(
            excess, factors, train_epochs=15, n_threads=threads.thread_count(), **same_loss
        )
        model.start_learning()
        for _ in range(15):  # `learn` does the same, and draws a progress bar
            model.run_epoch()
        return model.get_user_embedding(), model.get_item_embedding()

    return {"implicit": implicit, "irspack": irspack}


def loss(hits: sparse.csr_matrix, x: np.ndarray, y: np.ndarray) -> float:
    """The paper's loss over all pairs, worked out the same way for everyone."""
    x_gram, y_gram = (side.astype(float).T @ side.astype(float) for side in (x, y))
    whole = np.sum(x_gram * y_gram) + REGULARIZATION * (np.trace(x_gram) + np.trace(y_gram))
    pairs = hits.tocoo()
    for start in range(0, pairs.nnz, 20_000):
        part = slice(start, start + 20_000)
        scores = np.einsum("pf,pf->p", x[pairs.row[part]], y[pairs.col[part]]).astype(float)
        whole += np.sum((1 + ALPHA * pairs.data[part]) * (1 - scores) ** 2 - scores**2)
    return float(whole)


def factors_of(model: recs.Recommender) -> Factors:
    whitened = model.scorer.vectors[:, : len(model.basis)]
    return (whitened @ np.linalg.inv(model.basis)).astype("f4"), model.item_vectors().to_numpy("f4")


def settings_to_reach(
    goal: float, events: recs.Events, hits: sparse.csr_matrix, factors: int
) -> recs.ALS:
    """The fewest iterations after which the fitted model's own loss is at most `goal`."""
    als = recs.ALS(factors, ALPHA, REGULARIZATION, iterations=10, tolerance=0)
    while (losses := als.fit(events).losses)[-1] > goal and als.iterations < 80:
        als = replace(als, iterations=2 * als.iterations)
    count = 1 + sum(value > goal for value in losses)
    # The exact solve for the users, which ends every fit, lowers the loss a little further.
    for iterations in range(max(1, count - 1), count + 3):
        als = replace(als, iterations=iterations)
        if loss(hits, *factors_of(als.fit(events))) <= goal:
            return als
    raise RuntimeError(f"ALS did not reach the peer's loss with f = {factors}")
