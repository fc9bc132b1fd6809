"""XML files, read without ever expanding an entity, and the numbers in them."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from vtbench.io.labels.text import FARTHEST
from vtbench.io.reading import read_text
from vtbench.support.errors import InputError


def read_xml(path: Path) -> Element:
    try:
        return ElementTree.fromstring(read_text(path).lstrip())
    except DefusedXmlException as error:
        raise InputError(f"{path}: declares XML entities, which are never expanded; remove its DOCTYPE") from error
    except ParseError as error:
        raise InputError(f"{path}: not valid XML: {error}") from error


def whole_number(path: Path, text: str, what: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text.strip()):
        raise InputError(f"{path}: {what} is {text!r:.40}, not a whole number from 0")
    return int(text)


def attribute_numbers(path: Path, element: Element, *names: str, several: bool = False) -> list[float]:
    """The number in each of these attributes. With `several`, each holds a list, as in `1,2;3,4`."""
    numbers: list[float] = []
    for name in names:
        text = element.get(name, "")
        try:
            own = [float(part) for part in (re.split("[,;]", text) if several else [text])]
        except ValueError:
            own = []
        if not own or not all(abs(number) <= FARTHEST for number in own):
            raise InputError(f"{path}: the {name} of a {element.tag} is {text!r:.40}, not a number near the image")
        numbers += own
    return numbers
