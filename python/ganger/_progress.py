"""A progress bar with the cost, and the run's notes above it."""

import sys
import warnings
from typing import TYPE_CHECKING, NoReturn

from ._command import Json
from ._keywords import respell
from ._text import cost, inert

if TYPE_CHECKING:
    from tqdm import tqdm


class Progress:
    def __init__(self, is_quiet: bool) -> None:
        self._is_quiet = is_quiet
        self._bar: tqdm[NoReturn] | None = None

    def show(self, event: Json) -> None:
        if event["type"] == "note" and (event["level"] == "warning" or not self._is_quiet):
            line = inert(f"{event['level']}: {respell(event['text'])}")
            (self._bar.write if self._bar is not None else print)(line, file=sys.stderr)
        elif event["type"] == "progress" and not self._is_quiet:
            self._advance(event)

    def _advance(self, event: Json) -> None:
        unit, counts = ("row", event["records"]) if event["records"]["total"] else ("task", event["tasks"])
        done = counts["succeeded"] + counts["failed"] + counts["skipped"]
        if self._bar is None:
            with warnings.catch_warnings():
                # Without ipywidgets, a notebook gets the plain bar, which needs no apology.
                warnings.simplefilter("ignore")
                from tqdm.auto import tqdm
            is_watched = "ipykernel" in sys.modules or sys.stderr.isatty()
            self._bar = tqdm(total=counts["total"], initial=done, unit=unit, disable=not is_watched)
        remarks = [cost(event["usage"]), counts["failed"] and f"{counts['failed']:,} failed", event["waiting"]]
        self._bar.total = counts["total"]
        self._bar.set_postfix_str(", ".join(inert(str(remark)) for remark in remarks if remark), refresh=False)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
