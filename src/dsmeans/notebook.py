"""How a notebook draws a model. The package sets it, since pages are built on top of models."""

from collections.abc import Callable
from typing import Any

to_html: Callable[[Any], str]
