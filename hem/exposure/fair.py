"""What share of the attention each item is due."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from hem.errors import InputError, did_you_mean, setting
from hem.exposure.catalogue import Attribute, Catalogue, joint
from hem.groups import MISSING, group_key
from hem.wording import first_few, listing

Target = Mapping[Any, Any]
"""Shares as {group: share}, or as {attribute: {group: share}}."""

_ROUNDING = 0.011  # Lets 0.33 three times stand for thirds.
_ROUNDS = 5000


def in_words(catalogue: Catalogue, target: Target | None) -> list[str]:
    """Return sentences that say what the fair shares are."""
    merit = catalogue.merit_column
    base = f"in proportion to {merit}" if merit else "equal for every item"
    aim = "the target's for each group, and within a group " if target else ""
    split = listing((a.name for a in catalogue.attributes if a.is_split), empty="")
    shared = f"An item with several groups of {split} shares its attention equally among them."
    return [f"Fair shares are {aim}{base}."] + [shared] * bool(split)


def fair_shares(catalogue: Catalogue, target: Target | None) -> np.ndarray:
    """Return each item's fair share: equal or by merit, and scaled to meet the target.

    Targets for several attributes are met together, by iterative proportional fitting. An item in
    several groups is scaled by the geometric mean of their factors.
    """
    merit = np.ones(len(catalogue.ids)) if catalogue.merit is None else catalogue.merit
    shares = merit / merit.sum()
    named = _by_attribute(catalogue, target or {})
    aimed = [attribute for attribute in catalogue.attributes if attribute.name in named]
    if not aimed:
        return shares
    goals = [_complete(shares, attribute, named[attribute.name]) for attribute in aimed]
    cell, members = joint(aimed)
    whose = np.repeat(np.arange(len(goals)), list(map(len, goals)))
    parts = [members[:, whose == number] for number in range(len(goals))]
    due = base = np.bincount(cell, shares)
    for _ in range(_ROUNDS):
        for part, goal in zip(parts, goals, strict=True):
            now = due @ part
            factors = np.divide(goal, now, np.ones(len(now)), where=now > 0)
            due = due * np.exp(part @ np.log(factors))
        if np.abs(due @ members - np.concatenate(goals)).max() < 1e-10:
            return shares * (due / np.where(base > 0, base, 1))[cell]
    raise InputError("No shares of these items meet all the targets at once. Change or drop one.")


def _by_attribute(catalogue: Catalogue, target: Target) -> dict[str, dict[str, float]]:
    """Return the named shares under the catalogue's own spelling of attributes and groups."""
    groups = [(attribute.name, g) for attribute in catalogue.attributes for g in attribute.groups]
    shares = {name: share for name, share in target.items() if not isinstance(share, Mapping)}
    for name in target.keys() - shares.keys():
        shares |= {f"{name}:{group}": share for group, share in target[name].items()}
    found: dict[str, dict[str, float]] = {}
    for name, share in shares.items():
        matches = [(a, g) for a, g in groups if group_key(name) in map(group_key, (g, f"{a}:{g}"))]
        if len(matches) > 1:
            spelt = " or ".join(f"{a}:{g}" for a, g in matches)
            raise InputError(f'The target "{name}" is ambiguous. Write {spelt}.')
        if not matches:
            names = [g for _, g in groups]
            raise InputError(
                f'The target names "{name}", which is no group of the attributes chosen with '
                f"{setting('by')} ({first_few(names, 10)}).{did_you_mean(str(name), names)}"
            )
        if not isinstance(share, Real) or not 0 < float(share) < 1:
            raise InputError(f'The target for "{name}" must be a number between 0 and 1: {share}.')
        found.setdefault(matches[0][0], {})[matches[0][1]] = float(share)
    return found


def _complete(shares: np.ndarray, attribute: Attribute, named: dict[str, float]) -> np.ndarray:
    """Return a share for every group. Those not named divide the rest by their base shares."""
    base = pd.Series(attribute.totals(shares), attribute.groups)
    goal = pd.Series(named).reindex(base.index)
    if (empty := goal.notna() & (base == 0)).any():
        raise InputError(
            f'"{empty.idxmax()}" has a target but no item with merit. Drop one of them.'
        )
    # Items with no group are neither helped nor harmed: the targets divide what they leave.
    aside = base.index.isin([MISSING]) & goal.isna()
    others, rest = base[goal.isna() & ~aside], 1 - goal.sum()
    if others.sum() > 0 and rest > 1e-9:
        goal = goal.fillna(rest * others / others.sum())
    elif others.sum() > 0 or abs(rest) > _ROUNDING:
        raise InputError(
            f"The targets for {attribute.name} add up to {1 - rest:g}. They must add up to 1 over "
            f"its groups ({first_few(base.index[~aside], 10)}), or leave a rest for the others."
        )
    goal = goal.fillna(0) / goal.sum() * (1 - base[aside].sum())
    return goal.mask(aside, base).to_numpy()
