"""Which encoding a text file was saved in."""

import codecs
import re
from collections.abc import Sequence
from itertools import islice

from .labels import fold

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # Before UTF-16, whose mark it begins with.
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
# What spreadsheets write, commonest first.
_WESTERN = ("cp1252", "mac_roman", "cp850")
_EAST_ASIAN = ("cp932", "gb18030", "cp949", "cp950")
_LEGACY = (*_WESTERN, "cp1250", "cp1251", *_EAST_ASIAN, *(f"cp{page}" for page in range(1253, 1258)), "cp874")
# Signs of a wrong Western decoding: a capital or a symbol inside a word, or a run of accents.
_GARBLED = re.compile(
    r"[a-z][À-ÖØ-ÞŒŠŽŸƒ]|[À-ÖØ-Þ][A-Z][a-z]|[A-Za-z][^\x00-\x7fÀ-ÿœšž\xa0‘’´–—…][A-Za-z]"
    r"|[a-z][‚„¹³]|[^\x00-\x7f\xa0]{3}"
)


def unicode_encoding(data: bytes) -> str | None:
    """The Unicode encoding that the bytes are in, or None for a legacy one."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:4096]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > 4 * min(even, odd) + len(head) // 20:
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8" if data.isascii() or _decoded(data, "utf-8") is not None else None


def legacy_encoding(data: bytes, expected_words: Sequence[str]) -> str:
    """The likeliest legacy encoding, given the column names and levels that the user typed."""
    sample = _lines_beyond_ascii(data)
    if _mixes_in_utf8(sample):
        raise ValueError("some lines are in UTF-8 and others in another encoding. Save it all as UTF-8.")
    readings = {name: text for name in _LEGACY if (text := _decoded(sample, name)) is not None}

    words = [fold(word) for word in expected_words if not word.isascii()]
    folded = {name: fold(text) for name, text in readings.items()}
    hits = {name: sum(word in text for word in words) for name, text in folded.items()}
    candidates = [name for name in readings if hits[name] == max(hits.values())]

    # Statistical detection is unreliable on a few accents, so the common case is tried first.
    western = {name: len(_GARBLED.findall(readings[name])) for name in candidates if name in _WESTERN}
    least_garbled = min(western, key=western.__getitem__, default=candidates[0])
    if len(candidates) == 1 or western.get(least_garbled, len(sample)) <= sample.count(b"\n") // 20:
        return least_garbled

    from charset_normalizer import from_bytes

    match = from_bytes(sample, cp_isolation=candidates).best()
    return match.encoding if match else least_garbled


def _decoded(data: bytes, encoding: str) -> str | None:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        return None


def _lines_beyond_ascii(data: bytes) -> bytes:
    lines = (line for line in data.splitlines() if not line.isascii())
    return b"\n".join(dict.fromkeys(islice(lines, 2_000)))


def _mixes_in_utf8(sample: bytes) -> bool:
    """Whether most lines are UTF-8, or one word appears in both, which would split an arm in two."""
    utf8: set[str] = set()
    legacy: set[str] = set()
    lines = {line: _decoded(line, "utf-8") for line in sample.splitlines()}
    for line, text in lines.items():
        words = re.findall(r"\w+", line.decode("cp1252", "replace") if text is None else text)
        (legacy if text is None else utf8).update(word for word in words if not word.isascii())
    return 2 * list(lines.values()).count(None) < len(lines) or not utf8.isdisjoint(legacy)
