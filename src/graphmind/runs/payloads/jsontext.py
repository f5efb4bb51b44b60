"""Moved to `graphmind.text.jsontext`."""

from graphmind.text.jsontext import MAX_DEPTH, decode, encode, encode_sorted, parsed, text, too_deep

__all__ = ["MAX_DEPTH", "decode", "encode", "encode_sorted", "parsed", "text", "too_deep"]
