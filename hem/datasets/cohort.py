"""The outlier rule that gives the paper's 1,980 talks."""

from typing import Literal

from hem.datasets.talks import HEM_COLUMNS, Talks
from hem.errors import InputError

Trim = Literal["all", "studied", "none"]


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
    if tuple(talks.hem) != HEM_COLUMNS:
        raise InputError("The paper's outlier rule needs the columns hem_tr and hem_ges.")
    if trim not in ("all", "studied", "none"):
        raise InputError(f'trim is "all", "studied" or "none", not "{trim}".')
    values = talks.shares.join(talks.hem).dropna(subset=list(HEM_COLUMNS))
    ratings = sorted(talks.ratings if trim == "all" else talks.studied)
    for column in [] if trim == "none" else ["hem_ges", *ratings, "hem_tr"]:
        values = values[values[column] < values[column].quantile(0.99)]
    return talks.subset(values.index)
