"""Prices on the groups' attention under which the lists together meet the target.

Keeping the most NDCG subject to the groups' totals is a linear programme. Its solution mixes a
few vectors of prices, under each of which every list simply takes its own best order. Column
generation finds them: solve for the best mixture of the prices tried so far, and try its duals.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linprog

from hem.exposure.assignment import Lists, best_orders

_SAMPLE = 400  # Lists on which prices are sought.
_MISS = 100.0  # NDCG that one unit of share is worth, so that the target comes first.
_EXACT = 1e-7


@dataclass
class _Market:
    """Some lists, and how they respond to each vector of prices tried so far."""

    lists: Lists
    excess: np.ndarray
    which: np.ndarray
    scratch: np.ndarray
    prices: list[np.ndarray] = field(default_factory=list)
    means: list[np.ndarray] = field(default_factory=list)

    def respond(self, price: np.ndarray, which: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Return a row for each list: its NDCG, and each group's attention above its due."""
        ndcg, attention = best_orders(self.lists, which, self.excess @ price, chosen)
        return np.column_stack([ndcg, attention @ self.excess])

    def offer(self, price: np.ndarray) -> np.ndarray:
        self.prices.append(price)
        self.means.append(self.respond(price, self.which, self.scratch).mean(axis=0))
        return self.means[-1]

    def mixture(self, need: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the best weights on the prices for a mean excess of `need`, and the miss."""
        groups = len(need)
        slack = np.vstack([np.zeros(2 * groups), np.hstack([np.eye(groups), -np.eye(groups)])])
        for _ in range(60 + 20 * groups):
            means = np.array(self.means)
            best = linprog(
                np.append(-means[:, 0], np.full(2 * groups, _MISS)),
                A_eq=np.hstack([np.vstack([np.ones(len(means)), means[:, 1:].T]), slack]),
                b_eq=np.append(1, need),
            )
            price, miss = best.eqlin.marginals[1:], best.x[len(means) :].sum()
            new = self.offer(price)
            # No mixture can beat the best response to the duals, which bounds what is left to gain.
            room = new[0] + price @ (new[1:] - need) + best.fun
            if room <= _EXACT + 0.01 * (means[0, 0] - best.x[: len(means)] @ means[:, 0]):
                break
        return np.append(np.maximum(best.x[: len(means)], 0), 0), miss


def balance(lists: Lists, excess: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, bool]:
    """Return the row that fills each slot, and whether the target can be reached.

    `excess[cell, group]` is what a unit of attention to the cell adds to the group's gap. Prices
    come from a sample of the lists. Each further batch aims to cancel the error of those before
    it, and the sample comes last and takes up the rest, so every other list is solved only once.
    """
    order = rng.permutation(len(lists.start))
    chosen, scratch = np.arange(len(lists.gain)), np.arange(len(lists.gain))
    market = _Market(lists, excess, order[:_SAMPLE], scratch)
    market.offer(np.zeros(excess.shape[1]))
    waiting, solved = order[_SAMPLE:], 0
    gap, foreseen = np.zeros((2, excess.shape[1]))
    while len(waiting):
        # The sample misjudges the lists still waiting about as it did those already solved.
        drift = (gap - foreseen) / max(solved, 1) * len(waiting)
        weights, _ = market.mixture(-(gap + drift) / (len(waiting) + _SAMPLE))
        size = np.clip(2 * len(waiting) // 3, _SAMPLE, 10 * (solved + _SAMPLE))
        batch, waiting = np.split(waiting, [size])
        for price, part in zip(market.prices, _shared_out(batch, weights), strict=True):
            if len(part):
                gap += market.respond(price, part, chosen)[:, 1:].sum(axis=0)
        foreseen += len(batch) * weights @ np.array(market.means)[:, 1:]
        solved += len(batch)
    weights, miss = market.mixture(-gap / len(market.which))
    if miss > _EXACT and len(order) > _SAMPLE:
        # A sample cannot prove that the target is out of reach, and may lack a rare group.
        useful = [market.prices[0], *(p for p, w in zip(market.prices, weights, strict=True) if w)]
        market, gap = _Market(lists, excess, order, scratch), np.zeros_like(gap)
        for price in useful:
            market.offer(price)
        weights, miss = market.mixture(gap)
    _settle(market, weights, chosen)
    return chosen, bool(miss <= _EXACT)


def _shared_out(which: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    return np.split(which, np.round(np.cumsum(weights)[:-1] * len(which)).astype(int))


def _settle(market: _Market, weights: np.ndarray, chosen: np.ndarray) -> None:
    """Give each list one of the mixture's prices, then switch lists while that narrows the gap."""
    few = len(market.which) <= _SAMPLE // 4
    # A few lists move in coarse steps, so they may use every price that was tried.
    options = np.arange(len(weights)) if few else np.flatnonzero(weights)
    prices = [market.prices[option] for option in options]
    outcomes = np.stack([market.respond(p, market.which, market.scratch) for p in prices], axis=1)
    everyone = np.arange(len(market.which))
    parts = _shared_out(everyone, weights[options])
    picked = np.repeat(np.arange(len(options)), [len(part) for part in parts])
    aim = len(everyone) * weights @ np.array(market.means)[:, 1:]
    for _ in range(_SAMPLE):
        now = outcomes[everyone, picked]
        off = now[:, 1:].sum(axis=0) - aim
        change = outcomes - now[:, None]
        closer = np.linalg.norm(off) - np.linalg.norm(off + change[..., 1:], axis=2)
        worth = np.where(closer > _EXACT, _MISS * closer + change[..., 0], 0)
        # Past a millionth of the attention, more switches would only cost time.
        if worth.max() <= 0 or np.linalg.norm(off) < 1e-6 * len(market.lists.start):
            break
        switched, option = np.unravel_index(worth.argmax(), worth.shape)
        picked[switched] = option
    for place, price in enumerate(prices):
        market.respond(price, market.which[picked == place], chosen)
