"""JSON, within the limit on nesting."""

import json
import re
from typing import Any

import numpy as np

from pathrank.limits import MOST_NESTING

TOO_DEEP = f"it is nested deeper than the limit of {MOST_NESTING} levels"
_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?')
_STEPS = bytes.maketrans(b"[{]}", b"\1\1\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))


def parse_json(text: str) -> Any:
    """Raises ValueError."""
    steps = np.frombuffer(_STRING.sub("", text).encode().translate(_STEPS, _NOT_BRACKETS), np.int8)
    if steps.cumsum(dtype=np.int32).max(initial=0) > MOST_NESTING:
        raise ValueError(TOO_DEEP)
    return json.loads(text)
