"""Prices on the groups' attention under which the lists together meet the target.

Keeping the most NDCG subject to the groups' totals is a linear programme. Its solution mixes a
few vectors of prices, under each of which every list simply takes its own best order. Column
generation finds them: solve for the best mixture of the prices tried so far, and try its duals.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog, minimize

from hem.exposure.assignment import Lists, best_orders

_MISS = 100.0  # NDCG that one unit of share is worth, so that the target comes first.
_EXACT = 1e-7
_UNSEEN = 5e-5  # A miss that no printed share would show.
_ROUGH = 1e-3  # A miss that later lists can make up for at next to no cost.
_HOPELESS = 0.1  # A miss that no larger sample would close.
_COARSE = 1000  # Slots.
_SAMPLE = 400  # Lists on which prices are sought.


class Solution(NamedTuple):
    """The candidate `chosen` for each slot, and the `parts` of the lists at each of `prices`."""

    chosen: np.ndarray
    prices: np.ndarray
    parts: np.ndarray
    reachable: bool
    miss: float
    """The sum of the groups' gaps that the mixture leaves."""


@dataclass
class _Market:
    """Some lists, and how they respond to each vector of prices tried so far."""

    lists: Lists
    excess: np.ndarray
    which: np.ndarray
    chosen: np.ndarray
    prices: list[np.ndarray] = field(default_factory=list)
    means: list[np.ndarray] = field(default_factory=list)

    def respond(self, price: np.ndarray, which: np.ndarray) -> np.ndarray:
        """Order some lists. Return each one's NDCG, and each group's attention above its due."""
        return best_orders(self.lists, which, self.excess @ price, self.excess, self.chosen)

    def offer(self, price: np.ndarray) -> int:
        """Try a vector of prices, and return its place among those tried."""
        for place, tried in enumerate(self.prices):
            if np.allclose(price, tried, rtol=1e-12, atol=0):
                return place
        self.prices.append(price)
        self.means.append(self.respond(price, self.which).mean(axis=0))
        return len(self.prices) - 1

    def bounds(self, need: np.ndarray) -> np.ndarray:
        """Return, for each price tried, an NDCG that no mixture which meets the need can pass."""
        means = np.array(self.means)
        return means[:, 0] + (self.prices * (means[:, 1:] - need)).sum(axis=1)

    def descend(self, need: np.ndarray) -> None:
        """Try prices on a quasi-Newton path to the lowest bound, whose slope is the miss."""
        # A small group needs a large price to move its share.
        unit = 0.1 / np.sqrt(np.maximum(-self.excess.min(axis=0), 1e-3) * len(need))

        def bound(point: np.ndarray) -> tuple[float, np.ndarray]:
            place = self.offer(point * unit)
            miss = self.means[place][1:] - need
            return self.bounds(need)[place], miss * unit * (np.abs(miss).max() > _ROUGH / 5)

        start = self.prices[self.bounds(need).argmin()] / unit
        limits = np.outer(_MISS / unit, [-1, 1])
        options = {"maxfun": 12, "maxls": 5, "gtol": 0, "ftol": 0}
        minimize(bound, start, jac=True, method="L-BFGS-B", bounds=limits, options=options)

    def mixture(self, need: np.ndarray, allowed: float) -> tuple[np.ndarray, float]:
        """Return the best parts for the prices, for a mean excess of `need`, and the miss.

        Left free, the duals leap from one extreme to another, the more so the more groups there
        are. So they are held in a box around the best prices yet, which grows while that helps.
        """
        self.descend(need)
        groups = len(need)
        slack = np.vstack([np.zeros(2 * groups), np.hstack([np.eye(groups), -np.eye(groups)])])
        radius = 1e-4 + 0.03 * np.abs(self.prices[self.bounds(need).argmin()]).max()
        for turns_left in range(60 + 20 * groups, -1, -1):
            means, bounds = np.array(self.means), self.bounds(need)
            centre = self.prices[bounds.argmin()]
            box = np.minimum(np.append(centre, -centre) + radius, _MISS)
            best = linprog(
                np.append(-means[:, 0], box),
                A_eq=np.hstack([np.vstack([np.ones(len(means)), means[:, 1:].T]), slack]),
                b_eq=np.append(1, need),
            )
            parts, miss = np.maximum(best.x[: len(means)], 0), best.x[len(means) :].sum()
            ndcg, hoped = parts @ means[:, 0], bounds.min() + best.fun
            room = hoped if miss <= allowed else bounds.min() - ndcg + _MISS * miss
            enough = _EXACT + 0.01 * (means[0, 0] - ndcg)
            if room <= enough or not turns_left:
                break
            place = self.offer(best.eqlin.marginals[1:])
            gained = bounds.min() - self.bounds(need)[place]
            if miss > 0 and gained >= hoped / 2 - _EXACT:
                radius = min(2 * radius, 2 * _MISS)
            elif gained < 0 and hoped > enough:
                radius *= 0.7
        return parts, miss


def balance(lists: Lists, excess: np.ndarray, order: np.ndarray) -> Solution:
    """Return the orders with the most NDCG in which no group has any excess.

    `excess[cell, group]` is what a unit of attention to the cell adds to the group's gap, and
    `order` is a random order of the lists, whose first ones serve as a sample.
    """
    # A long list tells more about the prices than a short one, and costs more to solve.
    sample = _SAMPLE if len(lists.position) <= 50 * len(order) else _SAMPLE // 2
    solution = _in_batches(lists, excess, order, sample, [])
    if not solution.reachable and solution.miss < _HOPELESS and len(order) > sample:
        # A small sample cannot show that the target is out of reach, and may lack a rare group.
        solution = _in_batches(lists, excess, order, 25 * sample, list(solution.prices))
    return solution


def _in_batches(
    lists: Lists, excess: np.ndarray, order: np.ndarray, sample: int, hints: list[np.ndarray]
) -> Solution:
    """Find prices on a sample, so that every other list is solved only once.

    Each batch aims to cancel the error of those before it. The sample comes last and takes up the
    rest.
    """
    market = _Market(lists, excess, order[:sample], np.zeros(len(lists.position), np.int32))
    for price in [np.zeros(excess.shape[1]), *hints]:
        market.offer(price)
    waiting, solved, used = order[sample:], 0, []
    gap, foreseen = np.zeros((2, excess.shape[1]))
    while len(waiting):
        # The sample misjudges the lists still waiting about as it did those already solved.
        drift = (gap - foreseen) / max(solved, 1) * len(waiting)
        parts, _ = market.mixture(-(gap + drift) / (len(waiting) + sample), _ROUGH)
        size = np.clip(2 * len(waiting) // 3, sample, 10 * (solved + sample))
        batch, waiting = np.split(waiting, [size])
        for price, some in zip(market.prices, _shared_out(batch, parts), strict=True):
            gap += market.respond(price, some)[:, 1:].sum(axis=0)
        foreseen += len(batch) * parts @ np.array(market.means)[:, 1:]
        solved += len(batch)
        used.append(len(batch) * parts)
    unseen = _UNSEEN * len(order) / len(market.which)
    parts, miss = market.mixture(-gap / len(market.which), min(unseen, _ROUGH))
    _settle(market, parts)
    used.append(len(market.which) * parts)
    total = np.sum([np.pad(some, (0, len(parts) - len(some))) for some in used], 0) / len(order)
    prices = np.array(market.prices)[total > 0]
    overall = miss * len(market.which) / len(order)
    return Solution(market.chosen, prices, total[total > 0], bool(miss <= unseen), overall)


def _shared_out(which: np.ndarray, parts: np.ndarray) -> list[np.ndarray]:
    return np.split(which, np.round(np.cumsum(parts)[:-1] * len(which)).astype(int))


def _settle(market: _Market, parts: np.ndarray) -> None:
    """Give each list one of the mixture's prices, then switch lists while that narrows the gap."""
    options = np.flatnonzero(parts)
    prices = [market.prices[option] for option in options]
    if len(market.lists.position) <= _COARSE:
        # So few slots move in coarse steps, and need more ways to move: a push on any one group.
        pushes = np.kron([[-1], [-0.2], [0.2], [1]], np.eye(len(prices[0])))
        prices += [*market.prices, *(market.prices[parts.argmax()] + pushes)]
    outcomes = np.stack([market.respond(price, market.which) for price in prices], axis=1)
    everyone = np.arange(len(market.which))
    sizes = [len(some) for some in _shared_out(everyone, parts[options])]
    picked = np.repeat(np.arange(len(options)), sizes)
    aim = len(everyone) * parts @ np.array(market.means)[:, 1:]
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
        market.respond(price, market.which[picked == place])
