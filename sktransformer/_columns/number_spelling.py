"""Numbers as people write them: "1,234.50", "1.234,50 €", "(12.00)", "12%". Babel reads them."""

import re
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

from babel.numbers import NumberFormatError, is_currency, parse_decimal

from .spelling import SAMPLE_STRINGS, Ambiguous, Spelling, Unreadable, mostly_match

# A locale for each way to write digits, with its separator of groups.
LOCALES = {"en_US": ",", "en_IN": ",", "de_DE": "."}
MAX_UNITS = 3  # strings with more different endings are codes, as seats are: "12A"
# Whole numbers that are all equally long are codes from this length if they recur ...
MIN_CODE_DIGITS = 4
MIN_ID_DIGITS = 9  # ... and from this in any case

_MINUS = "\\-\N{MINUS SIGN}\N{EN DASH}"
_CURRENCY_SIGN = "[$\xa2-\xa5\u20a0-\u20c0]"
_SPACERS = re.compile("[\\s'\N{RIGHT SINGLE QUOTATION MARK}]")  # which only ever part thousands
# The digits, with whatever stands around them.
_AMOUNT = re.compile(
    rf"(?P<opening>[(+{_MINUS}]?)\s?"
    rf"(?P<before>[A-Z]{{0,2}}{_CURRENCY_SIGN}|[A-Z]{{3}}|(?:Rs|kr|Fr)\.?|[<>~]=?|)\s?"
    rf"(?P<sign>[({_MINUS}]?)"
    rf"(?P<digits>[.,]?\d(?:[\d.,]|{_SPACERS.pattern}(?=\d{{3}}\b))*(?:[eE][-+]?\d+)?)\s?"
    rf"(?P<after>[^\d\s()+{_MINUS}][^\d\s()]{{0,9}}\d?(?<![-_/#:.]\d)|)"
    rf"(?P<closing>[){_MINUS}]?)"
)


class _Amount(NamedTuple):
    digits: str
    unit: str  # without case or a plural's ending
    is_negative: bool
    is_money: bool


@dataclass(frozen=True, kw_only=True)
class NumberSpelling(Spelling):
    remedy: ClassVar[str] = "pandas.to_numeric"

    locale: str = ""  # one of `LOCALES`; empty if numbers were written as Python writes them
    unit: str = ""  # which a cell may carry, and which does not change its value

    def parse(self, string: str) -> float:
        amount = _split(string)
        if amount is None:
            raise ValueError("is not a number")
        if amount.unit not in ("", self.unit):
            raise ValueError(f"has a unit other than {self.unit or 'none'!r}, as the rest have")
        try:
            size = _size(amount.digits, self.locale)
        except (ValueError, NumberFormatError):
            raise ValueError("is not written as the column's other numbers are") from None
        return -size if amount.is_negative else size


def _split(string: str) -> _Amount | None:
    match = _AMOUNT.fullmatch(string)
    if not match:
        return None
    if re.fullmatch("[A-Z]{3}", match["before"]) and not is_currency(match["before"]):
        return None
    unit = match["before"] + match["after"]
    is_money = match["before"][:1] not in "<>~" or bool(re.search(_CURRENCY_SIGN, unit))
    signs = match["opening"] + match["sign"] + match["closing"]
    return _Amount(
        digits=match["digits"],
        unit=re.sub(r"(?<=\w{3})s$", "", unit.casefold()),
        is_negative=bool(signs.replace("+", "")),
        is_money=is_money or (len(unit) == 3 and is_currency(unit)),
    )


def _size(digits: str, locale: str) -> float:
    if not locale or digits.isdigit():
        return float(digits)
    return float(parse_decimal(_SPACERS.sub(LOCALES[locale], digits), locale, strict=True))


def find_number_spelling(strings: list[str], n_cells: int) -> NumberSpelling | None:
    """From a column's distinct strings that have digits. None if they are no quantities."""
    if not mostly_match(_AMOUNT, strings) or _are_codes(strings, n_cells):
        return None
    amounts = {string: amount for string in strings if (amount := _split(string))}
    examples = {amount.unit: string for string, amount in amounts.items() if _has_size(amount)}
    if len(examples) > MAX_UNITS + ("" in examples) or 2 * len(amounts) < len(strings):
        return None
    sample = list(amounts.values())[:: len(amounts) // SAMPLE_STRINGS + 1]
    if 2 * sum(map(_is_number, sample)) < len(sample):  # as with versions and network addresses
        return None
    is_money = any(amount.is_money for amount in amounts.values())
    if is_money:  # its sign is often left out
        examples.pop("", None)
    if len(examples) > 1:
        first, second, *_ = examples.values()
        raise Unreadable(f"has numbers in different units, such as {first!r} and {second!r}")
    spelling = NumberSpelling(unit=next(iter(examples), ""))
    return replace(spelling, locale=_locale(amounts, is_money))


def _is_number(amount: _Amount) -> bool:
    return any(_first_misfit({amount.digits: ""}, locale) is None for locale in ("", *LOCALES))


def _has_size(amount: _Amount) -> bool:
    """Zero needs no unit."""
    return bool(amount.unit or amount.digits.strip("0.,"))


def _are_codes(strings: list[str], n_cells: int) -> bool:
    """Whole numbers with leading zeros, or recurring ones of one length, such as postcodes."""
    strings = [string.removeprefix("+") for string in strings]
    if not all(map(str.isdigit, strings)):
        return False
    if any(len(string) > 1 and string[0] == "0" for string in strings):
        return True
    length, *other_lengths = set(map(len, strings))
    least_length = MIN_CODE_DIGITS if 2 * len(strings) <= n_cells else MIN_ID_DIGITS
    return not other_lengths and length >= least_length


def _locale(amounts: dict[str, _Amount], is_money: bool) -> str:
    """The one that reads all the digits."""
    marked = {amount.digits: string for string, amount in amounts.items()}
    marked = {digits: string for digits, string in marked.items() if not digits.isdigit()}
    misfits = {locale: _first_misfit(marked, locale) for locale in ("", *LOCALES)}
    fitting = [locale for locale, misfit in misfits.items() if misfit is None]
    if not fitting:
        raise Unreadable(
            f"has numbers that no one spelling reads, such as {misfits['en_US']!r} and "
            f"{misfits['de_DE']!r}"
        )
    if not marked:
        return ""
    digits, example = next(iter(marked.items()))
    sizes = {locale: _size(digits, locale) for locale in fitting}
    if len(set(sizes.values())) > 1:
        if is_money:  # which is not counted in thousandths
            return max(sizes, key=sizes.__getitem__)
        if "" not in fitting:  # else they are plain numbers, as pandas would have read them
            raise Ambiguous(
                f"has numbers such as {example!r}, and no cell shows whether the comma marks "
                "thousands or decimals"
            )
    return fitting[0] or ("en_US" if is_money else "")  # later amounts may have separators


def _first_misfit(marked: dict[str, str], locale: str) -> str | None:
    for digits, string in marked.items():
        try:
            _size(digits, locale)
        except (ValueError, NumberFormatError):
            return string
    return None
