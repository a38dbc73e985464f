"""What share of the attention each item is due."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from hem.errors import InputError, did_you_mean
from hem.exposure.catalogue import Catalogue
from hem.groups import MISSING, group_key
from hem.io.tables import column_key, first_few

Target = Mapping[Any, Any]
"""Shares as {group: share}, or as {attribute: {group: share}}."""

_ROUNDING = 0.011  # Lets 0.33 three times stand for thirds.


def base_shares(catalogue: Catalogue) -> np.ndarray:
    """Return equal shares, or shares in proportion to merit."""
    merit = np.ones(len(catalogue.ids)) if catalogue.merit is None else catalogue.merit
    return merit / merit.sum()


def fair_shares(catalogue: Catalogue, target: Target | None) -> np.ndarray:
    """Return each item's fair share: the base shares, scaled until the groups meet the target.

    Targets for several attributes are met together, by iterative proportional fitting.
    """
    shares = base_shares(catalogue)
    wanted = [
        (catalogue.groups[attribute].cat.codes.to_numpy(), _complete(catalogue, attribute, named))
        for attribute, named in _by_attribute(catalogue, target or {}).items()
    ]
    for _ in range(1000):
        for codes, goal in wanted:
            now = np.bincount(codes, shares)
            shares = shares * (goal / np.where(now > 0, now, 1))[codes]
        if all(np.abs(np.bincount(codes, shares) - goal).max() < 1e-10 for codes, goal in wanted):
            return shares
    raise InputError("No shares of these items meet all the targets at once. Change or drop one.")


def _by_attribute(catalogue: Catalogue, target: Target) -> dict[str, dict[str, float]]:
    """Return the named shares under the catalogue's own spelling of attributes and groups."""
    groups = [(a, g) for a, column in catalogue.groups.items() for g in column.cat.categories]
    found: dict[str, dict[str, float]] = {}
    for name, value in target.items():
        entries = value.items() if isinstance(value, Mapping) else [(name, value)]
        for group, share in entries:
            matches = [
                (a, g)
                for a, g in groups
                if group_key(group) in (group_key(g), group_key(f"{a}:{g}"))
                and (not isinstance(value, Mapping) or column_key(a) == column_key(name))
            ]
            if len(matches) > 1:
                spelt = " or ".join(f"{a}:{g}" for a, g in matches)
                raise InputError(f'The target "{group}" is ambiguous. Write {spelt}.')
            if not matches:
                names = [g for _, g in groups]
                raise InputError(
                    f'The target names "{group}", which is no group of the attributes chosen with '
                    f"--by ({first_few(names, 10)}).{did_you_mean(str(group), names)}"
                )
            if not isinstance(share, Real) or not 0 < float(share) < 1:
                raise InputError(
                    f'The target for "{group}" must be a number between 0 and 1, not {share}.'
                )
            found.setdefault(matches[0][0], {})[matches[0][1]] = float(share)
    return found


def _complete(catalogue: Catalogue, attribute: str, named: dict[str, float]) -> np.ndarray:
    """Return a share for every group. Those not named divide the rest by their base shares."""
    column = catalogue.groups[attribute].cat
    base = pd.Series(np.bincount(column.codes, base_shares(catalogue)), column.categories)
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
            f"The targets for {attribute} add up to {1 - rest:g}. They must add up to 1 over all "
            f"its groups ({first_few(base.index[~aside], 10)}), or leave a rest for the others."
        )
    goal = goal.fillna(0) / goal.sum() * (1 - base[aside].sum())
    return goal.mask(aside, base).to_numpy()
