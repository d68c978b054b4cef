"""Text in each released encoding comes back as it was typed."""

import numpy as np
import pytest

from geoflood.io.text import encoding_of_text

WESTERN = list("abcxyz  ,;\n019éèÖüßñåø€°²«»")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_names_come_back(encoding):
    rng = np.random.default_rng(0)
    letters = WESTERN if encoding == "cp1252" else [*WESTERN, *"河川Ωж−🌊"]
    mark = "\ufeff" * (encoding == "utf-16-be")
    for length in rng.integers(0, 400, 150):
        text = "x,y,name\n1,2,Süd " + "".join(rng.choice(letters, length))
        content = (mark + text).encode(encoding)
        assert content.decode(encoding_of_text(content)) == text


def test_a_byte_that_windows_1252_lacks_is_no_error():
    assert encoding_of_text(b"x,y,name\n1,2,\x81\x8d\n") == "cp1252"
