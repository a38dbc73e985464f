"""The outlier rule that gives the paper's 1,980 talks."""

from collections.abc import Iterator
from typing import Literal

import pandas as pd

from hem.datasets.talks import HEM_COLUMNS, Talks
from hem.errors import InputError

Trim = Literal["all", "studied", "none"]


def cohort_steps(talks: Talks, *, trim: Trim = "all") -> Iterator[tuple[str, pd.Index]]:
    """Yield each step of the outlier rule, and the ids that are left after it."""
    if tuple(talks.hem) != HEM_COLUMNS:
        raise InputError("The paper's outlier rule needs the columns hem_tr and hem_ges.")
    if trim not in ("all", "studied", "none"):
        raise InputError(f'trim is "all", "studied" or "none", not "{trim}".')
    values = talks.shares.join(talks.hem)
    yield "all talks", values.index
    values = values.dropna(subset=list(HEM_COLUMNS))
    yield "with both HEM values", values.index
    if trim != "none":
        for column in [
            "hem_ges",
            *sorted(talks.ratings if trim == "all" else talks.studied),
            "hem_tr",
        ]:
            values = values[values[column] < values[column].quantile(0.99)]
            yield column, values.index


def paper_cohort(talks: Talks, *, trim: Trim = "all") -> Talks:
    """Return the talks that the paper keeps.

    Of the talks with both HEM values, keep those strictly below the 99th percentile of HEM_ges,
    then of each rating's share in alphabetical order, then of HEM_tr. The percentile is
    recomputed at each step.

    Parameters
    ----------
    trim
        Trim on "all" ratings, as the paper does, on the "studied" ones only, or on "none".
    """
    *_, (_, kept) = cohort_steps(talks, trim=trim)
    return talks.subset(kept)
