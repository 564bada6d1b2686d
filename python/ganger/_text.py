"""Figures and models' text, as a person reads them."""

import re

from ._command import Json


def cost(usage: Json) -> str:
    dollars = usage["cost_usd"] if usage["cost_usd"] is not None else usage["known_cost_usd"]
    if dollars is None:
        return "cost unknown"
    amount = f"${dollars:,.4f}" if 0 < dollars < 0.1 else f"${dollars:,.2f}"
    return amount if usage["cost_usd"] is not None else f"at least {amount}"


def inert(text: str) -> str:
    """With no character that a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)
