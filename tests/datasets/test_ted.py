"""Expected values come from short independent scripts on the published files."""

import pandas as pd
import pytest

from hem import load_talks, paper_cohort
from hem.datasets.ted import archive, related_talks, speakers
from hem.groups import intersect
from hem.ratings.parity import cv_prob

RATES = {
    "fascinating": (0.5662, 0.3715, 0.5315, 0.3784),
    "ingenious": (0.5815, 0.3418, 0.5130, 0.4496),
    "jaw-dropping": (0.5486, 0.4056, 0.5137, 0.4472),
    "longwinded": (0.4989, 0.5022, 0.5232, 0.4103),
    "unconvincing": (0.4935, 0.5126, 0.5194, 0.4251),
    "ok": (0.5004, 0.4993, 0.5194, 0.4251),
}


def test_table_1(cohort):
    assert len(cohort) == 1980
    counts = pd.concat({name: cohort.table[name].value_counts() for name in cohort.attributes})
    assert counts["gender"].to_dict() == {"male": 1307, "female": 659, "other": 14}
    assert counts["race"].to_dict() == {
        "White": 1573,
        "Asian": 173,
        "African American": 147,
        "other": 87,
    }
    assert counts.to_dict() == {
        **{("gender", "male"): 1307, ("gender", "female"): 659, ("gender", "other"): 14},
        **{("race", "White"): 1573, ("race", "African American"): 147},
        **{("race", "Asian"): 173, ("race", "other"): 87},
    }


def test_other_outlier_rules(ted):
    assert [len(paper_cohort(ted, trim=trim)) for trim in ("studied", "none")] == [2151, 2335]
    assert len(ted) == 2480


def test_the_24_rates(cohort):
    rates = cohort.audit(sides=True, n_resamples=99).gaps.set_index(["outcome", "group"])["rate"]
    for rating, expected in RATES.items():
        found = rates[rating][["male", "not male", "White", "not White"]]
        assert found.tolist() == pytest.approx(expected, abs=5e-5)


def test_bin_counts(cohort):
    assert cohort.hem_bins.apply(pd.Series.value_counts).sort_index().to_dict("list") == {
        "hem_tr": [837, 741, 265, 105, 32],
        "hem_ges": [19, 298, 916, 605, 142],
    }


def test_cv_prob(cohort):
    labels, cells = cohort.labels, intersect(cohort.table, ["gender", "race"])
    everyone = [0.5392, 0.5985, 0.2163, 0.5320, 0.1800, 0.5149]
    larger = [0.4357, 0.3085, 0.2034, 0.1796, 0.1453, 0.1316]
    assert cv_prob(labels, groups=cells) == pytest.approx(everyone, abs=5e-5)
    assert cv_prob(labels, groups=cells, min_size=5) == pytest.approx(larger, abs=5e-5)


def test_mean_shares_of_inspiring(cohort):
    means = cohort.shares["inspiring"].groupby(cohort.sides["race"]).mean()
    assert means.to_dict() == pytest.approx({"White": 0.190, "not White": 0.237}, abs=5e-4)


def test_the_archive_gives_transcripts_and_related_talks(cohort):
    assert len(cohort.transcripts()) == 1651
    assert len(related_talks()) == 12_036


def test_ted_has_the_columns_that_the_simulation_has(ted):
    simulated = load_talks("simulated").table
    assert {column for column in simulated if not column.startswith("true_")} == set(ted.table)


def test_no_speaker_whom_the_archive_names_is_split_or_merged(ted):
    authors = archive()["speaker"].reindex(ted.table.index).dropna()
    alone = authors[authors.str.count(";") == 1]
    pairs = pd.concat({"author": alone, "speaker": ted.table["speaker"]}, axis=1).dropna()
    assert len(pairs.drop_duplicates()) == pairs["author"].nunique() == pairs["speaker"].nunique()


def test_a_talk_outside_the_archive_joins_its_speaker_by_its_address():
    slugs = ["al_bo_on_x", "sir_al_bo_on_y", "al_bo_on_z", "cy_di_and_al", "ed_fi_on_x"]
    authors = pd.Series({0: "Al_Bo;", 1: "Al_Bo;", 3: "Cy_Di;Al_Bo;"})
    found = speakers("/talks/" + pd.Series(slugs), authors)
    assert found.tolist() == ["al_bo"] * 4 + ["ed_fi"]
