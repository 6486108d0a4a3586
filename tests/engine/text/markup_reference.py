"""What is markup, said plainly with patterns. It takes no care over time, and leaves white space as it is."""

import html
import re
import unicodedata
from html.entities import html5

from classmark.engine.text import tags

NAME, QUOTED = r"[a-z][\w:.-]*+", r"""(?:"[^"]*+"|'[^']*+')"""
FLAGS = re.ASCII | re.IGNORECASE | re.VERBOSE
CANDIDATE = re.compile(
    rf"""<(?: (?P<started>{NAME})
              (?P<attributes> /? | \s(?>(?:[^<>"'=]++|=\s*+{QUOTED}?)*) | \s[^<>]*+ )>
            | /(?P<ended>{NAME})\s*+>
            | (?P<opener>!--|!\[CDATA\[)
            | !(?:doctype|element|attlist|entity|\[if|\[endif)\b[^<>]*+>
            | \?[a-z][^<>]*+(?<=[?/])> )""",
    FLAGS,
)
END_TAG = re.compile(rf"</({NAME})\s*+>", FLAGS)
ATTRIBUTE = re.compile(rf"""([^\s="'/,;]++)(?:\s*+=\s*+(?:({QUOTED})|(\S*+)))?""", FLAGS)
ENTITY = re.compile(r"&(#[0-9]{1,32};|#[xX][0-9A-Fa-f]{1,31};|[0-9A-Za-z]{1,32};)")
CLOSERS = {"!--": "-->", "![cdata[": r"\]\]>", "script": r"</script\s*>", "style": r"</style\s*>"}
TRAITS = tags._traits_by_name()


def has(name, trait):
    return bool(TRAITS.get(name.lower(), 0) & trait)


def is_attribute(name, quoted, unquoted):
    if quoted or unquoted:
        return quoted or re.fullmatch("[A-Za-z:-]{2,}", name)
    return has(name, tags._BOOLEAN) or name.lower().startswith("data-")


def is_start_tag(name, rest, closed):
    is_html, is_closed = has(name, tags.HTML) and (name.islower() or name.isupper()), name.lower() in closed
    attributes = ATTRIBUTE.findall(rest)
    is_quoted = any(quoted for _, quoted, _ in attributes)
    if not all(is_attribute(*attribute) for attribute in attributes):
        return (is_quoted and has(name, tags._VOID)) or ((is_quoted or len(name) > 1) and is_closed)
    is_element = is_html and (attributes or closed or has(name, tags.STANDS_ALONE))
    return is_quoted or rest.endswith("/") or is_element or is_closed


def character(entity):
    return html.unescape(entity[0]) or " " if entity[1][0] == "#" else html5.get(entity[1], entity[0])


def pieces(text, closed):
    position = 0
    while found := CANDIDATE.search(text, position):
        started, rest, ended, opener = found.groups()
        name = (started or ended or opener or "").lower()
        is_tag = is_start_tag(started, rest, closed) if started else not opener
        opens = opener or (started and is_tag and name in CLOSERS and not rest.endswith("/"))
        yield ENTITY.sub(character, text[position : found.start()])
        if opens and (closer := re.compile(CLOSERS[name], FLAGS).search(text, found.end())):
            inside = text[found.end() : closer.start()] if name == "![cdata[" else ""
            yield from (" ", *pieces(inside, closed), " ")
            position = closer.end()
        else:
            yield "<" if not is_tag else "" if has(name, tags.WITHIN_WORDS) else " "
            position = found.end() if is_tag else found.start() + 1
    yield ENTITY.sub(character, text[position:])


def plain(text):
    return unicodedata.normalize("NFC", "".join(pieces(text, {it.lower() for it in END_TAG.findall(text)})))
