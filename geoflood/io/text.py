"""The encoding of a text file."""

import math

_UNICODE = {"utf_8": "utf-8-sig", "utf_16": "utf-16"}


def encoding_of_text(content: bytes) -> str:
    """Return the codec for text in UTF-8, in UTF-16 with a byte order mark, or in Windows-1252."""
    from charset_normalizer import from_bytes  # which most jobs never need

    # With no threshold, valid Unicode is never refused for looking odd.
    match = from_bytes(content, cp_isolation=list(_UNICODE), threshold=math.inf).best()
    return _UNICODE[match.encoding] if match else "cp1252"
