"""One page, for the static report and the live dashboard."""

from typing import TYPE_CHECKING

from dsmeans.exports import on_first_use

if TYPE_CHECKING:
    from dsmeans.report.fitted import model_page
    from dsmeans.report.page import save

__all__ = ["model_page", "save"]

__getattr__ = on_first_use(__name__, {"model_page": "fitted", "save": "page"})
