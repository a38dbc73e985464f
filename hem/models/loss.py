"""The HEM penalty: talks of like heterogeneity should get like predictions.

Both versions are weighted sums of squared differences over pairs. Such a sum equals
``trace(Yᵀ L Y)`` for the Laplacian ``L`` of the weights, so no difference of two predictions is
ever formed, and ``L`` is applied a block of rows at a time.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from hem.errors import InputError

_BLOCK = 2**20
"""The most pair weights held at once."""

Weights = Callable[[slice], Tensor]


class _Laplacian(torch.autograd.Function):
    """Multiply by a Laplacian without storing it. It is symmetric, so it is its own backward."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, weights: Weights) -> Tensor:
        ctx.weights = weights
        product = torch.empty_like(values)
        height = max(1, _BLOCK // len(values))
        for start in range(0, len(values), height):
            rows = slice(start, start + height)
            block = weights(rows).to(values.dtype)
            product[rows] = block.sum(1, keepdim=True) * values[rows] - block @ values
        return product

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _Laplacian.apply(gradients[0], ctx.weights), None


def _mean_over_pairs(values: Tensor, weights: Weights) -> Tensor:
    """Return the mean over i < j of weight_ij · ‖values_i − values_j‖²."""
    count = len(values)
    if count < 2:
        return values.sum() * 0
    if count**2 <= _BLOCK:
        # A training batch fits in one block, which the backward pass can then reuse.
        weights = weights(slice(None)).to(values.dtype).__getitem__
    # Differences ignore a shift, and centred values lose fewer digits when they cancel.
    centred = values - values.mean(0).detach()
    return (centred * _Laplacian.apply(centred, weights)).sum() / (count * (count - 1) / 2)


def _as_columns(
    predictions: Tensor, hem: Tensor | ArrayLike, epsilon: float
) -> tuple[Tensor, Tensor]:
    if not isinstance(predictions, Tensor):
        raise InputError("The predictions must be a torch tensor. Use torch.tensor(predictions).")
    hem = hem.detach() if isinstance(hem, Tensor) else torch.tensor(np.array(hem, dtype=float))
    if len(hem) != len(predictions):
        raise InputError(f"There are {len(predictions)} predictions but {len(hem)} rows of HEM.")
    if not epsilon >= 0:
        raise InputError(f"epsilon is {epsilon}. It must be 0 or more.")
    if not predictions.is_floating_point():
        raise InputError(f"The predictions are {predictions.dtype}. Pass floating-point values.")
    hem = hem.to(predictions.device, torch.promote_types(hem.dtype, torch.float32))
    return (
        predictions[:, None] if predictions.ndim == 1 else predictions,
        hem[:, None] if hem.ndim == 1 else hem,
    )


def _within(hem: Tensor, epsilon: float, rows: slice) -> Tensor:
    first, *others = ((column[rows, None] - column).square_() for column in hem.T.contiguous())
    for other in others:
        first += other
    return first.sqrt_().lt_(epsilon)


def _overlap(column: Tensor, epsilon: float, rows: slice) -> Tensor:
    return (epsilon - (column[rows, None] - column).abs_()).clamp_(min=0).nan_to_num_(0)


def hem_loss(predictions: Tensor, hem: Tensor | ArrayLike, epsilon: float) -> Tensor:
    r"""Return the second term of the paper's Equation 1.

    .. math:: \binom{N}{2}^{-1} \sum_{i<j,\; \lVert h_i - h_j \rVert < \epsilon}
              \lVert \hat Y_i - \hat Y_j \rVert^2

    Time grows with the square of the number of talks, and memory only in proportion to it.

    Parameters
    ----------
    predictions : tensor of shape (talks,) or (talks, labels)
        Predicted probabilities. The gradient flows to these.
    hem : array of shape (talks,) or (talks, modalities)
        HEM, usually scaled to [0, 1]. The distance is Euclidean. A talk with a NaN is close to
        no other.
    epsilon : float
        Pairs strictly closer than this are penalised.

    Examples
    --------
    One pair of the three is close, and its predictions differ by 0.6.

    >>> loss = hem_loss(torch.tensor([0.2, 0.8, 0.5]), [0.10, 0.15, 0.90], epsilon=0.1)
    >>> round(loss.item(), 4)
    0.12
    """
    predictions, hem = _as_columns(predictions, hem, epsilon)
    return _mean_over_pairs(predictions, partial(_within, hem, epsilon))


def authors_loss(
    logits: Tensor, hem: Tensor | ArrayLike, epsilon: float, *, scale: float | None = None
) -> Tensor:
    r"""Return the penalty that the authors' code uses, one value for each modality m.

    .. math:: B \; \operatorname{mean}_{i<j,\,l} \; & (z_{il} - z_{jl})^2 \\
              & \max(\epsilon - |h_{im} - h_{jm}|, 0)

    Parameters
    ----------
    logits : tensor of shape (talks,) or (talks, labels)
        The network's outputs z, before the sigmoid.
    hem, epsilon
        As in `hem_loss`.
    scale : float, optional
        The factor B. By default it is the number of talks given.

    Examples
    --------
    >>> authors_loss(torch.tensor([1.0, 3.0]), [[0.0, 0.0], [0.25, 0.75]], epsilon=0.5).tolist()
    [2.0, 0.0]
    """
    logits, hem = _as_columns(logits, hem, epsilon)
    terms = [_mean_over_pairs(logits, partial(_overlap, h, epsilon)) for h in hem.T.contiguous()]
    return torch.stack(terms) * (len(logits) if scale is None else scale) / logits.shape[1]
