"""Attributes and sales on the scales that the learners work on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

_MOST_CATEGORIES = 150


@dataclass(frozen=True, eq=False)
class _Number:
    """Standardised, with a flag for blanks. It is held to the range that was seen, and a little beyond."""

    logged: bool
    centre: float
    scale: float
    bounds: tuple[float, float]
    blank_share: float

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        known = values[~np.isnan(values)] if not np.isnan(values).all() else np.zeros(1)
        logged = bool(known.min() > 0)
        margin = 0.2 * np.ptp(known)
        lowest = max(known.min() - margin, known.min() / 2 if logged else -np.inf)
        scaled = np.log(known) if logged else known
        return cls(
            logged=logged,
            centre=scaled.mean(),
            scale=scaled.std() if np.ptp(scaled) else np.inf,
            bounds=(lowest, known.max() + margin),
            blank_share=float(np.isnan(values).mean()),
        )

    def __call__(self, values: np.ndarray) -> np.ndarray:
        held = values.clip(*self.bounds)
        scaled = np.nan_to_num(((np.log(held) if self.logged else held) - self.centre) / (2 * self.scale))
        return np.column_stack([scaled, *[np.isnan(values) - self.blank_share] * (self.blank_share > 0)])


@dataclass(frozen=True, eq=False)
class _Category:
    """A centred flag for each common value, so that one that was never seen is all zeros: the average product."""

    encoder: Any
    shares: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        from sklearn.preprocessing import OneHotEncoder

        encoder = OneHotEncoder(
            handle_unknown="ignore", min_frequency=2, max_categories=_MOST_CATEGORIES, sparse_output=False
        )
        return cls(encoder=encoder, shares=encoder.fit_transform(values[:, None]).mean(axis=0))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        flags = self.encoder.transform(values[:, None])
        return flags - self.shares * flags.any(axis=1, keepdims=True)


class Encoding:
    """The attributes as columns of numbers, and sales as logarithms, with an offset so that a zero has one."""

    def __init__(self, attributes: pd.DataFrame, sold: np.ndarray) -> None:
        self.columns = {
            name: (_Category if values.dtype == object else _Number).of(values.to_numpy())
            for name, values in attributes.items()
        }
        self.offset = 0.05 * (sold.mean() or 1)

    def encode(self, attributes: pd.DataFrame) -> dict[str, np.ndarray]:
        """(products, columns) for each attribute."""
        return {name: encode(attributes[name].to_numpy()) for name, encode in self.columns.items()}

    def logged(self, sold: np.ndarray) -> np.ndarray:
        return np.log(sold + self.offset)

    def sold(self, logged: np.ndarray) -> np.ndarray:
        return (np.exp(logged) - self.offset).clip(0)


def side_by_side(encoded: dict[str, np.ndarray], features: Sequence[str]) -> np.ndarray:
    return np.hstack([encoded[name] for name in features])
