from hypothesis import given, settings
from hypothesis import strategies as st

from graphmind.runs.store import payloads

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
