"""Countries' and markets' days off, from the `holidays` library, which is imported on first use."""

import re
import warnings
from collections.abc import Mapping
from functools import lru_cache
from threading import Lock
from typing import TYPE_CHECKING

from kickoff.model.errors import InvalidInput, quoted, suggestion

if TYPE_CHECKING:
    from holidays import HolidayBase

_CATCHING_WARNINGS = Lock()


class YearNotCovered(InvalidInput):
    """Left alone, the library would answer that such a year has no holidays."""

    def __init__(self, code: str, year: int, reach: str) -> None:
        super().__init__(f"the holidays of {code} are not known for {year}, only {reach}")
        self.year = year


def country_code(typed: str) -> str:
    from holidays.registry import COUNTRIES

    return _code(typed, _spellings(COUNTRIES), "a country whose holidays are known", "write it like DE or Germany")


def market_code(typed: str) -> str:
    from holidays.registry import FINANCIAL

    codes = {code: code for _, *codes in FINANCIAL.values() for code in codes}
    return _code(typed, _spellings(FINANCIAL) | codes, "a market whose holidays are known", "write it like NYSE")


def subdivision_code(country: str, typed: str) -> str:
    library = _library(country, None, None, None)
    codes = {code: code for code in library.subdivisions}
    hint = f"known are {', '.join(codes)}" if codes else "it has none with holidays of its own"
    spellings = {**library.subdivisions_aliases, **codes}
    return _code(typed.removeprefix(f"{country}-"), spellings, f"a subdivision of {country}", hint)


def _spellings(registry: Mapping[str, tuple[str, ...]]) -> dict[str, str]:
    """The library lists each place under its name in English, with its class, its code and any other codes."""
    return {
        spelling: names[1]
        for place, names in registry.items()
        for spelling in (*names, place.replace("_", " ").title())
        if not spelling.startswith("Holidays")
    }


def _code(typed: str, spellings: Mapping[str, str], what: str, hint: str) -> str:
    for spelling, code in spellings.items():
        if spelling.casefold() == typed.casefold():
            return code
    # Codes are so short that many are equally near; one with the same letters is the likeliest.
    transposed = [spelling for spelling in spellings if sorted(spelling) == sorted(typed.upper())]
    nearest = suggestion(typed, transposed) or suggestion(typed, spellings)
    raise InvalidInput(f"{quoted(typed)} is not {what}{nearest or f'; {hint}'}")


@lru_cache(maxsize=1024)
def holidays_in(country: str | None, subdivision: str | None, market: str | None, year: int) -> "HolidayBase":
    with _CATCHING_WARNINGS, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        library = _library(country, subdivision, market, year)
    if not library.start_year <= year <= library.end_year:
        raise YearNotCovered(str(country or market), year, f"from {library.start_year} to {library.end_year}")
    # Holidays that follow the moon are listed for fewer years, and only a warning says so.
    for warning in caught:
        if reach := re.search(r"available only (from \d+ to \d+)", str(warning.message)):
            raise YearNotCovered(str(country or market), year, reach[1])
    return library


def _library(country: str | None, subdivision: str | None, market: str | None, year: int | None) -> "HolidayBase":
    import holidays

    if market:
        return holidays.financial_holidays(market, years=year, expand=False, language="en_US")
    return holidays.country_holidays(str(country), subdivision, years=year, expand=False, language="en_US")
