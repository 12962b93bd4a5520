"""A text file's bytes as text."""

import chardet

from .options import option


def decoded(data: bytes, encoding: str | None) -> tuple[str, tuple[str, ...]]:
    """The text, and a note if its encoding was a guess."""
    name = encoding or chardet.detect(data, max_bytes=len(data) + 1)["encoding"] or "utf-8"
    try:
        text = data.decode(name)
    except LookupError:
        raise ValueError(f"{option('encoding', name)} is not a known encoding, such as cp1252.") from None
    except UnicodeDecodeError as error:
        raise ValueError(
            f"this is not a text file in {name}: see byte {error.start + 1:,}. "
            f"If it is text, name its encoding with {option('encoding')}."
        ) from None
    if encoding or name.lower().startswith(("ascii", "utf")):
        return text, ()
    return text, (
        f"The file is not UTF-8, and was read as {name}. If names look wrong, pass {option('encoding')}.",
    )
