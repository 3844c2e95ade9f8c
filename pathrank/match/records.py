"""Structured arrays, which keep what the compiled loops read together close in memory."""

from typing import Any

from numpy.typing import NDArray

Records = NDArray[Any]
Record = Any
