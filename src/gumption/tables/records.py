"""Rows from JSON Lines, or from JSON that holds a list."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, count
from typing import Any

from gumption.errors import InputError
from gumption.tables.rows import Row
from gumption.tables.text import LONGEST, split_lines

FENCE = re.compile(r"\s*+(```\w*)?\s*")  # a line that is blank, or left over from Markdown
_VISIBLE = re.compile(r"\S")
_ITEM_END = re.compile(r"\s*(,|(?=\]))")
_NOT_JSON = (ValueError, RecursionError)


def read_records(
    name: str, blocks: Iterator[str], is_lines: bool, known: Callable[[str], bool], bare: str
) -> Iterator[Row]:
    """`known` tells a record from an object that wraps records. Plain text goes under `bare`."""
    first = next(blocks, "")
    blocks = chain([first], blocks)
    if first.lstrip().startswith("["):
        return _numbered(_list_items(name, blocks), bare)
    lines = split_lines(blocks)
    if is_lines:
        return _lines(lines, bare)
    top: list[str] = []
    for line in lines:
        top.append(line)
        if line.strip():
            break
    try:
        if _unwrapped(json.loads("".join(top)), known) is None:
            return _lines(chain(top, lines), bare)
    except _NOT_JSON:
        pass  # one object, over several lines
    document = _document(name, chain(top, lines))
    items = _unwrapped(document, known)
    return _numbered([document] if items is None else items, bare)


def _lines(lines: Iterable[str], bare: str) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        where = f"line {number}"
        if len(line) > LONGEST:
            yield Row(where, {}, f"{where} is too long: the limit for a row is 1 MB")
        elif not FENCE.fullmatch(line):
            try:
                yield _row(where, json.loads(line), bare)
            except _NOT_JSON as error:
                yield Row(where, {}, f"{where} is not valid JSON: {getattr(error, 'msg', error)}")


def _numbered(items: Iterable[object], bare: str) -> Iterator[Row]:
    return (_row(f"item {number}", item, bare) for number, item in enumerate(items, 1))


def _row(where: str, item: object, bare: str) -> Row:
    return Row(where, item if isinstance(item, dict) else {bare: item})


def _list_items(name: str, blocks: Iterator[str]) -> Iterator[object]:
    """The items of a JSON list, holding about one at a time."""
    decoder, text, at = json.JSONDecoder(), next(blocks).lstrip(), 1
    for number in count(1):
        while True:
            at = visible.start() if (visible := _VISIBLE.search(text, at)) else len(text)
            if text.startswith("]", at):
                if any(map(str.strip, chain([text[at + 1 :]], blocks))):
                    raise InputError(f"{name} is not valid JSON: there is more after its list")
                return
            try:
                item, end = decoder.raw_decode(text, at)
                if ending := _ITEM_END.match(text, end):
                    break
                cause = "Expecting ',' or ']'"
            except _NOT_JSON as error:
                cause = getattr(error, "msg", str(error))
            if len(text) - at > LONGEST:
                raise InputError(f"{name}, item {number} is not valid JSON, or is over 1 MB")
            if not (more := next(blocks, "")):
                raise InputError(f"{name}, item {number} is not valid JSON: {cause}")
            text, at = text[at:] + more, 0
        yield item
        at = ending.end()


def _document(name: str, lines: Iterator[str]) -> object:
    kept, size = [], 0
    for line in lines:
        kept.append(line)
        if (size := size + len(line)) > LONGEST:
            raise InputError(f"{name} is one JSON object of over 8 MB: save a list, or JSON Lines")
    try:
        return json.loads("".join(kept)) if any(map(str.strip, kept)) else []
    except _NOT_JSON as error:
        raise InputError(f"{name} is not valid JSON: {error}") from error


def _unwrapped(document: Any, known: Callable[[str], bool]) -> list[Any] | None:
    """The records in `{"data": [...]}`, or in columns as pandas writes them. None for a record."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else None
    parts = list(document.values())
    named = [part for key, part in document.items() if known(key)]
    columns = [list(part.values()) if _is_indexed(part) else part for part in parts]
    sizes = {len(column) if isinstance(column, list) else 0 for column in columns}
    if named and len(sizes) == 1 and 0 not in sizes and not isinstance(columns[0][0], dict):
        return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    lists = [part for part in named or parts if isinstance(part, list)]
    is_wrapper = len(lists) == 1 and (named or all(isinstance(item, dict) for item in lists[0]))
    return lists[0] if is_wrapper else None


def _is_indexed(part: object) -> bool:
    return isinstance(part, dict) and all(map(str.isdigit, part))
