"""The paper's classifier: one hidden layer, trained with the HEM penalty."""

from collections.abc import Iterator
from math import ceil
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.preprocessing import StandardScaler, minmax_scale
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from hem.errors import InputError
from hem.models.base import MAX_DEVIATIONS, GroupEncoder, LabelsClassifier
from hem.models.loss import authors_loss, hem_loss

AUTHORS_BATCH = 30
"""The authors' penalty is multiplied by their batch size. Fixing it keeps λ on their scale."""
_AUTHORS_EXAMPLES, _AUTHORS_ROWS = 480 * AUTHORS_BATCH, 2000
_EXAMPLES_A_FURTHER_ROW = 10  # Twice as many overfit wide, noisy data.
_DEFAULT_BATCH = 200


def _logits(inputs: Tensor, weights: list[Tensor]) -> Tensor:
    first, first_bias, second, second_bias = weights
    return torch.addmm(first_bias, inputs, first).relu_() @ second + second_bias


class HEMClassifier(LabelsClassifier):
    r"""The paper's network, which minimises :math:`\mathrm{BCE} + \lambda \cdot \mathrm{HEM}`.

    The scalers of the features and of HEM are fitted on the training talks only.

    Parameters
    ----------
    epsilon : float
        Talks whose min-max HEM is closer than this should get like predictions.
    strength : float
        λ, the weight of the penalty. With 0 the model needs no HEM.
    loss : {"paper", "authors"}
        Equation 1 (`hem_loss`), or the penalty in the authors' code (`authors_loss`).
    hidden : int
        The width of the hidden layer.
    steps : int, optional
        The length of training. By default the network sees the 14,400 examples that the authors'
        code shows it, and 10 more for each row beyond 2,000.
    batch_size, learning_rate, weight_decay
        For Adam. The learning rate falls linearly to 0. The penalty is a mean over the pairs of a
        batch, so its expected value does not depend on the size of the batch.
    random_state : int
        Seeds the first weights and the batches. Torch's global generator is left alone.

    Attributes
    ----------
    history_ : DataFrame
        A row for each step: `prediction`, each HEM term (multiplied by λ) and their `total`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, hem = rng.normal(size=(300, 4)), rng.random((300, 2))
    >>> model = HEMClassifier(epsilon=0.1, strength=2).fit(X[:200], X[:200, :2] > 0, hem=hem[:200])
    >>> model.score(X[200:], X[200:, :2] > 0) > 0.9, list(model.history_)
    (True, ['prediction', 'hem', 'total'])
    """

    __metadata_request__fit: ClassVar[dict] = {"hem": True}

    _parameter_constraints: ClassVar[dict] = {
        "epsilon": [Interval(Real, 0, None, closed="left")],
        "strength": [Interval(Real, 0, None, closed="left")],
        "loss": [StrOptions({"paper", "authors"})],
        "hidden": [Interval(Integral, 1, None, closed="left")],
        "steps": [Interval(Integral, 1, None, closed="left"), None],
        "batch_size": [Interval(Integral, 2, None, closed="left")],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "weight_decay": [Interval(Real, 0, None, closed="left")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        epsilon: float = 0.017,
        strength: float = 5.0,
        *,
        loss: str = "paper",
        hidden: int = 400,
        steps: int | None = None,
        batch_size: int = _DEFAULT_BATCH,
        learning_rate: float = 0.005,
        weight_decay: float = 0.001,
        random_state: int | None = 0,
    ) -> None:
        self.epsilon = epsilon
        self.strength = strength
        self.loss = loss
        self.hidden = hidden
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any, *, hem: Any = None, sensitive_features: Any = None) -> Self:
        """Train the network.

        Parameters
        ----------
        X : array of shape (talks, features)
        y : array of shape (talks,) or (talks, labels)
        hem : array of shape (talks,) or (talks, modalities)
            Raw HEM. A talk is in no pair for a modality that is NaN. Prediction needs no HEM.
        sensitive_features : array of shape (talks,) or (talks, attributes), optional
            Added to the input, as in the paper. Prediction then needs them too.
        """
        self._validate_params()
        features, y = validate_data(self, X, y, multi_output=True, dtype=np.float64)
        labels = torch.tensor(self._encode_labels(y), dtype=torch.float32)
        self.scaler_ = StandardScaler().fit(features)
        self.encoder_ = None
        if sensitive_features is not None:
            self.encoder_ = GroupEncoder(sensitive_features, len(features))
        inputs = torch.tensor(self._inputs(features, sensitive_features), dtype=torch.float32)
        scaled, terms = self._scaled_hem(hem, len(features))

        rng = check_random_state(self.random_state)
        weights = self._first_weights(inputs.shape[1], labels.shape[1], rng)
        optimiser = torch.optim.Adam(weights, weight_decay=self.weight_decay, fused=True)
        steps, history = self._steps(len(inputs)), []
        with torch.enable_grad():
            for step, rows in enumerate(self._batches(len(inputs), steps, rng)):
                optimiser.param_groups[0]["lr"] = self.learning_rate * (1 - step / steps)
                logits = _logits(inputs.index_select(0, rows), weights)
                losses = torch.nn.functional.binary_cross_entropy_with_logits(logits, labels[rows])
                losses = losses[None]
                if terms:
                    losses = torch.cat(
                        [losses, self.strength * self._penalty(logits, scaled[rows])]
                    )
                optimiser.zero_grad()
                losses.sum().backward()
                optimiser.step()
                history.append(losses.tolist())

        self.weights_ = [weight.detach().numpy() for weight in weights]
        self.history_ = pd.DataFrame(history, columns=["prediction", *terms]).rename_axis("step")
        self.history_["total"] = self.history_.sum(axis=1)
        return self

    def _penalty(self, logits: Tensor, hem: Tensor) -> Tensor:
        if self.loss == "authors":
            return authors_loss(logits, hem, self.epsilon, scale=AUTHORS_BATCH)
        return hem_loss(logits.sigmoid(), hem, self.epsilon)[None]

    def _scaled_hem(self, hem: Any, rows: int) -> tuple[Tensor, list[str]]:
        """Return min-max HEM, and the names of the penalty's terms."""
        if self.strength == 0 or self.epsilon == 0:
            return torch.empty(0), []
        if hem is None:
            raise InputError("The penalty needs each talk's HEM. Pass hem=..., or set strength=0.")
        table = pd.DataFrame(hem).astype(float)
        if len(table) != rows:
            raise InputError(f"X has {rows} rows but hem has {len(table)}.")
        if table.empty or table.isna().all().any():
            raise InputError("A modality of hem has no values. Leave it out, or set strength=0.")
        if np.isinf(table.to_numpy()).any():
            raise InputError("hem has an infinite value. Use NaN for a talk without HEM.")
        names = [name if isinstance(name, str) else f"hem_{name}" for name in table]
        scaled = torch.tensor(minmax_scale(table.to_numpy()), dtype=torch.float32)
        return scaled, names if self.loss == "authors" else ["hem"]

    def _first_weights(self, inputs: int, outputs: int, rng: np.random.RandomState) -> list[Tensor]:
        """Draw weights as `torch.nn.Linear` does, but from our own generator."""
        return [
            torch.tensor(rng.uniform(-1, 1, shape) / fan_in**0.5).float().requires_grad_()
            for fan_in, fan_out in [(inputs, self.hidden), (self.hidden, outputs)]
            for shape in [(fan_in, fan_out), (fan_out,)]
        ]

    def _steps(self, rows: int) -> int:
        examples = _AUTHORS_EXAMPLES + _EXAMPLES_A_FURTHER_ROW * max(rows - _AUTHORS_ROWS, 0)
        # A larger batch gets no fewer steps, since Adam moves about as far in each.
        return self.steps or ceil(examples / min(self.batch_size, _DEFAULT_BATCH))

    def _batches(self, rows: int, steps: int, rng: np.random.RandomState) -> Iterator[Tensor]:
        per_epoch = max(1, round(rows / self.batch_size))
        for step in range(steps):
            if step % per_epoch == 0:
                epoch = torch.from_numpy(rng.permutation(rows)).tensor_split(per_epoch)
            yield epoch[step % per_epoch]

    def _inputs(self, features: NDArray, sensitive_features: Any) -> NDArray:
        scaled = np.asarray(self.scaler_.transform(features))
        scaled = scaled.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
        if self.encoder_ is None:
            return scaled
        return np.hstack([scaled, self.encoder_.encode(sensitive_features, len(features))])

    def _scores(self, X: ArrayLike, sensitive_features: Any) -> NDArray:
        check_is_fitted(self, "weights_")
        features = validate_data(self, X, reset=False, dtype=np.float64)
        inputs = torch.tensor(self._inputs(features, sensitive_features))
        return _logits(inputs, [torch.tensor(weight).double() for weight in self.weights_]).numpy()

    def _probabilities(self, scores: NDArray) -> NDArray:
        return expit(scores)
