"""The claim that the HEM loss makes predictions fairer."""

import pandas as pd

from hem.datasets.published import table_3
from hem.datasets.talks import Talks
from hem.studies.prediction import CONTROLS, LOSSES, trial_contrasts
from hem.studies.rules import SPD_MARGIN, Claim, all_of, claim_rows, estimate, is_positive
from hem.studies.table_three import SETTING


def loss_contrasts(talks: Talks, trial: pd.DataFrame) -> pd.DataFrame:
    """Return real HEM minus each control, in accuracy and in `spd`: the mean over attributes."""
    attributes = [f"spd_{attribute}" for attribute in talks.attributes]
    return trial_contrasts(trial.assign(spd=trial[attributes].mean(axis=1)), ["accuracy", "spd"])


def loss_claims(talks: Talks, trial: pd.DataFrame) -> pd.DataFrame:
    """Return the scorecard's rows about the HEM loss, from the result of `loss_trial`."""
    printed = table_3().groupby(SETTING)[["spd_gender", "spd_race"]].mean().mean(axis=1)
    drops = (printed.iloc[1:] - printed.iloc[0]).map("{:.2f}".format).str.replace("-", "−")
    contrasts, claims = loss_contrasts(talks, trial), []
    for loss, name in LOSSES.items():
        spd = contrasts.xs((loss, "spd"), level=["loss", "measure"])
        lowers = spd.apply(lambda row: is_positive(-row["high"], -row["low"], SPD_MARGIN), axis=1)
        changes = spd.apply(estimate, axis=1, value="difference", digits=3)
        paper = f"SPD {' and '.join(drops)}"
        claims.append(Claim(f"{name} lowers SPD", paper, f"SPD {changes['none']}", lowers["none"]))
        rivals = ["shuffled", "regularised"]
        ours = "; ".join(f"{changes[rival]} against {CONTROLS[rival]}" for rival in rivals)
        claim = f"{name} is fairer than both controls"
        claims.append(Claim(claim, "our addition", ours, all_of(lowers[rivals])))
    return claim_rows("loss", claims)
