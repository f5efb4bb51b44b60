from hypothesis import given, settings
from hypothesis import strategies as st

from graphmind.runs.payloads import words
from graphmind.runs.store import payloads
from graphmind.text import jsontext

PARTS = [b"},", b". ", b"\\n\\n", b"\\n", b"word ", b"x" * 900, b"y" * 130, b"long " * 14_000]
TEXTS = st.lists(st.sampled_from(PARTS), max_size=40).map(b"".join)


@settings(max_examples=60)
@given(TEXTS, TEXTS, TEXTS)
def test_a_payload_is_cut_in_the_same_places_whatever_was_stored_before_it(start, one_end, another_end):
    payloads._recent[True].clear()
    alone = payloads.pack(start + another_end, indexed=True)
    payloads._recent[True].clear()
    payloads.pack(start + one_end, indexed=True)
    assert payloads.pack(start + another_end, indexed=True) == alone


@given(st.text(st.sampled_from("aB1 \n\\→—✓é\u0301\ufe0f½™你\ufffd") | st.characters(codec="utf-8")), st.integers(0, 9))
def test_the_quick_way_gives_the_words_that_stored_indexes_hold(text, cut):
    piece = jsontext.encode(text)[cut:]
    assert words.of_json(piece).split() == words._spaced_slowly(words.unescaped(piece)).split()
