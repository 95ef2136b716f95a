"""The one rule by which a user's file becomes text."""

import json


def decode_text(contents: bytes) -> str:
    """UTF-8, or the UTF-16 or UTF-32 that a byte-order mark announces. Bytes that do not decode become U+FFFD.

    Without a mark, a zero among the first two bytes also announces a wide encoding, since no UTF-8 text has one.
    """
    return contents.decode(json.detect_encoding(contents), errors="replace")
