"""Fairness in ratings and recommendations."""

from importlib import import_module
from typing import Any

# Names load on first use, so that `import hem` does not wait for torch, gensim or numba.
_MODULES = {
    "InputError": "errors",
    "Talks": "datasets.talks",
    "load_talks": "datasets.loading",
    "load_cohort": "studies.cohort",
    "paper_cohort": "studies.cohort",
    "simulate_talks": "datasets.simulated",
    "read_table": "io.tables",
    "read_transcript": "io.captions",
    "read_action_units": "io.action_units",
    "load_vectors": "io.vectors",
    "verbal_heterogeneity": "metric.verbal",
    "gesture_heterogeneity": "metric.gesture",
    "score_files": "metric.files",
    "audit_ratings": "ratings.audit",
    "hem_loss": "models.loss",
    "HEMClassifier": "models.network",
    "ParityClassifier": "models.parity",
    "attention_scores": "exposure.scores",
    "audit_exposure": "exposure.audit",
    "rerank": "exposure.reranking",
    "Reranker": "exposure.reranker",
    "gini": "exposure.inequality",
    "theil": "exposure.inequality",
    "atkinson": "exposure.inequality",
    "lorenz": "exposure.inequality",
}

__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'hem' has no attribute {name!r}")
    try:
        return getattr(import_module(f"hem.{_MODULES[name]}"), name)
    except ModuleNotFoundError as error:
        error.add_note(import_module("hem.errors").missing_extra(error.name))
        raise


def __dir__() -> list[str]:
    return __all__
