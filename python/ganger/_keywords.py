"""From keywords to the command's options, and back in its messages."""

import difflib
import os
import re
from collections.abc import Iterable, Iterator, Mapping

from ._errors import Error
from ._options import MapOptions, RunOptions

KEYWORDS = MapOptions.__optional_keys__ | RunOptions.__optional_keys__


def options(keywords: Mapping[str, object], known: frozenset[str]) -> list[str]:
    words: list[str] = []
    for keyword, value in keywords.items():
        if keyword not in known:
            close = difflib.get_close_matches(keyword, known, n=1)
            hint = f"did you mean `{close[0]}`?" if close else "keywords are the command's options, with _ for -"
            raise Error(f"there is no keyword `{keyword}`", hint)
        option = "--" + keyword.replace("_", "-")
        if type(value).__module__ == "numpy" and (to_list := getattr(value, "tolist", None)):
            value = to_list()
        if value is True:
            words.append(option)
        elif value is not None and value is not False:
            words.extend(f"{option}={text}" for text in _texts(keyword, value))
    return words


def _texts(keyword: str, value: object) -> Iterator[str]:
    if isinstance(value, str | os.PathLike):
        yield os.fsdecode(value)
    elif isinstance(value, Mapping):
        separator = ": " if keyword == "header" else "="
        yield from (f"{name}{separator}{item}" for name, item in value.items())
    elif isinstance(value, Iterable) and keyword == "price":
        yield ",".join(str(item) for item in value)
    elif isinstance(value, Iterable):
        yield from (str(item) for item in value)
    else:
        yield str(value)


def respell(text: str) -> str:
    """Names each option as its keyword. What stands in backquotes is a command, or the user's own text."""

    def spell(found: re.Match[str]) -> str:
        keyword = {"-m": "model", "-j": "workers", "-o": "output"}.get(found[0], found[0][2:].replace("-", "_"))
        return f"`{keyword}=`" if found[0].startswith("-") and keyword in KEYWORDS else found[0]

    return re.sub(r"`[^`]*`|(?<![\w-])(?:--[a-z-]+|-[mjo]\b)", spell, text)
