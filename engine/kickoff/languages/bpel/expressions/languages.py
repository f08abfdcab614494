"""Which language an expression is written in."""

from kickoff.languages.bpel.names import refusal
from kickoff.model.errors import quoted
from kickoff.model.xml import Element

_XPATH_1 = "urn:oasis:names:tc:wsbpel:2.0:sublang:xpath1.0"
_XPATH_2 = ("urn:oasis:names:tc:wsbpel:2.0:sublang:xpath2.0", "http://www.w3.org/TR/xpath20")
_LANGUAGES = (_XPATH_1, "http://www.w3.org/TR/1999/REC-xpath-19991116", "http://www.w3.org/TR/xpath", *_XPATH_2)
_ATTRIBUTES = ("expressionLanguage", "queryLanguage")


def check_languages(element: Element) -> None:
    for attribute in _ATTRIBUTES:
        if (language := element.get(attribute, _XPATH_1)).strip() not in _LANGUAGES:
            cause = "is not supported; write it in XPath 1.0 or 2.0, or as a stylesheet"
            raise refusal(element, f"SA00004: the {attribute} {quoted(language)} {cause}")


def declares_xpath_2(element: Element) -> bool:
    return any(each.get(name) in _XPATH_2 for each in (element, *element.iterancestors()) for name in _ATTRIBUTES)
