"""The warnings and the rejected rows that reading an input gives."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd


@dataclass
class Diagnostics:
    """What the user is told about the input."""

    warnings: list[str] = field(default_factory=list)
    rejected: list[pd.DataFrame] = field(default_factory=list)

    def rejected_rows(self) -> pd.DataFrame:
        none = pd.DataFrame({"file": [], "line": [], "reason": []}, dtype=object).astype({"line": np.int64})
        return pd.concat(self.rejected, ignore_index=True) if self.rejected else none
