"""Payloads on disk: compressed, indexed by their words, and with what they repeat stored once.

A short payload is one compressed blob. A long one is cut into pieces at places that depend on the content alone, so a
resent conversation yields the same pieces again. Lists of pieces are cut the same way, which makes a tree: each call
adds its new text and a few short lists. Executions have even ids and pieces odd ones, so the index can hold both.
"""

import hashlib
import re
import zlib
from collections.abc import Collection, Iterator

import msgspec
from msgspec import Struct

from graphmind.runs.payloads import words
from graphmind.runs.payloads.recent import Recent
from graphmind.runs.store.blobs import LIST, TEXT, compressed, parts_of, text_of
from graphmind.runs.store.database import Session
from graphmind.text import jsontext

_SHORT = 2048
_SHORTEST_PIECE, _USUAL_PIECE, _LONGEST_PIECE = 128, 1024, 65536
_USUAL_LIST = 8
_CUT_AFTER = (b"},", b". ", b"\\n\\n")
_MARK = re.compile(b"|".join(map(re.escape, _CUT_AFTER)))


class Piece(Struct, gc=False):
    digest: bytes
    content: "bytes | list[Piece]"


class Packed(Struct, gc=False):
    """A payload made ready to store: a blob and its words, or pieces."""

    blob: bytes = b""
    words: str = ""
    pieces: list[Piece] = []


# Recent pieces, by their first bytes. Each call of a conversation has most of the pieces of the one before it.
_recent = {indexed: Recent[Piece](8 * 2**20) for indexed in (False, True)}


def is_piece(id: int) -> bool:
    return id % 2 == 1


def uncut(text: str) -> list[str]:
    """Returns the parts of a text between the places where a payload that holds it may be cut."""
    return [words.unescaped(part) for part in _MARK.split(jsontext.encode(text))]


def pack(data: bytes, indexed: bool) -> Packed:
    if len(data) <= _SHORT:
        return Packed(compressed(data), words.of_json(data) if indexed else "")
    pieces = list(_pieces(data, indexed))
    while len(pieces) > _USUAL_LIST:
        pieces = [Piece(_digest(b"".join([p.digest for p in group]), b"list"), group) for group in _grouped(pieces)]
    return Packed(pieces=pieces)


def _pieces(data: bytes, indexed: bool) -> Iterator[Piece]:
    recent, start = _recent[indexed], 0
    while start < len(data):
        piece = recent.get(beginning := data[start : start + _SHORTEST_PIECE])
        if not (piece and isinstance(text := piece.content, bytes) and data.startswith(text, start)):
            chosen = _chosen_end(data, start)
            text = data[start : chosen or _forced_end(data, start)]
            piece = Piece(_digest(text, b"indexed" if indexed else b""), text)
            # A forced end might lie elsewhere if other text followed it.
            if chosen:
                recent.put(beginning, piece, len(text))
        start += len(text)
        yield piece


def _digest(data: bytes, kind: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=16, person=kind).digest()


def _chosen_end(data: bytes, start: int) -> int:
    """Returns the place after a mark, or 0. The longer the stretch before a mark, the likelier it is to be chosen."""
    last = start
    for mark in _MARK.finditer(data, start, start + _LONGEST_PIECE):
        end = mark.end()
        if end - start > _SHORTEST_PIECE and zlib.crc32(data[last:end]) % _USUAL_PIECE < end - last:
            return end
        last = end
    return 0


def _forced_end(data: bytes, start: int) -> int:
    limit = start + _LONGEST_PIECE
    return len(data) if limit >= len(data) else data.rfind(b" ", start + _SHORT, limit) + 1 or limit


def _grouped(pieces: list[Piece]) -> Iterator[list[Piece]]:
    group: list[Piece] = []
    for piece in pieces:
        group.append(piece)
        if len(group) == 8 * _USUAL_LIST or (len(group) > 1 and piece.digest[0] % _USUAL_LIST == 0):
            yield group
            group = []
    if group:
        yield group


def store(session: Session, payloads: list[tuple[int, Packed, Packed | None]]) -> None:
    """Stores the content and the attributes of each execution."""
    tops = [piece for _, *pair in payloads for packed in pair if packed for piece in packed.pieces]
    ids, new = _look_up(session, tops)
    if new:
        ids.update(zip(new, (2 * number + 1 for number in session.new_numbers(len(new))), strict=True))
    pieces: list[tuple[int, bytes, int, bytes]] = []
    uses: set[tuple[int, int]] = set()
    documents = [(id, content.words) for id, content, _ in payloads if content.blob]

    def listed(owner: int, parts: list[Piece], indexed: bool) -> bytes:
        for part in parts:
            id = ids[part.digest]
            uses.add((id, owner))
            if new.pop(part.digest, None) is None:
                continue
            if isinstance(part.content, list):
                pieces.append((id, part.digest, 0, listed(id, part.content, indexed)))
            else:
                pieces.append((id, part.digest, int(indexed), compressed(part.content)))
                if indexed:
                    documents.append((id, words.of_json(part.content)))
        return LIST + msgspec.msgpack.encode([ids[part.digest] for part in parts])

    rows = [
        (
            id,
            content.blob or listed(id, content.pieces, True),
            (attributes.blob or listed(id, attributes.pieces, False)) if attributes else b"",
        )
        for id, content, attributes in payloads
    ]
    session.insert_rows("payloads", ("id", "content", "attributes"), rows)
    session.insert_rows("pieces", ("id", "digest", "indexed", "data"), sorted(pieces))
    session.insert_rows("piece_uses", ("piece", "owner"), sorted(uses))
    session.index_words(documents)


def _look_up(session: Session, level: list[Piece]) -> tuple[dict[bytes, int], dict[bytes, Piece]]:
    """Returns the ids of stored pieces, and the pieces that are new. Below a stored list, all is stored.

    The lock keeps a sweep from a piece until its new use is committed. A piece that is being swept, or that another
    writer has yet to commit, is stored again, since the alternative is to wait. So two pieces may have one digest.
    """
    sql = f"select digest, id from pieces where digest in ({{}}) {session.locking('for key share skip locked')}"
    ids: dict[bytes, int] = {}
    new: dict[bytes, Piece] = {}
    while asked := {piece.digest: piece for piece in level if piece.digest not in ids and piece.digest not in new}:
        ids.update(session.execute_in(sql, asked))
        missing = [piece for digest, piece in asked.items() if digest not in ids]
        new.update((piece.digest, piece) for piece in missing)
        level = [part for piece in missing if isinstance(piece.content, list) for part in piece.content]
    return ids, new


def blobs_of(session: Session, ids: list[int]) -> dict[int, bytes]:
    """Returns the stored form of these pieces, and of these executions' content."""
    pieces = {id for id in ids if is_piece(id)}
    found = session.execute_in("select id, data from pieces where id in ({})", pieces)
    return dict(found + session.execute_in("select id, content from payloads where id in ({})", set(ids) - pieces))


def long_among(session: Session, ids: Collection[int]) -> set[int]:
    """Returns the executions whose content is stored in pieces."""
    sql = "select id from payloads where substr(content, 1, 1) = ? and id in ({})"
    return {id for (id,) in session.execute_in(sql, ids, LIST)}


def remove(session: Session, ids: Collection[int]) -> None:
    """Removes the payloads of executions. Their pieces are left to `sweep`."""
    if not ids:
        return
    rows = session.execute_in("delete from payloads where id in ({}) returning id, content, attributes", ids)
    session.unindex_words(
        [(id, words.of_json(text_of(content))) for id, content, _ in rows if content.startswith(TEXT)]
    )
    released = _release(session, [(id, parts_of(content) + parts_of(attributes)) for id, content, attributes in rows])
    session.insert_rows("loose_pieces", ["piece"], [(piece,) for piece in released])


def sweep(session: Session, most: int | None = None) -> None:
    """Removes the pieces that have lost their last use. The caller has the turn for adding up.

    If two transactions each removed one of a piece's two uses and then looked, each would see the other's.
    """
    some = "" if most is None else f"where piece in (select piece from loose_pieces limit {most})"
    loose = {piece for (piece,) in session.execute(f"delete from loose_pieces {some} returning piece")}
    unused = "pieces where id in ({}) and not exists (select 1 from piece_uses where piece = pieces.id)"
    documents: list[tuple[int, str]] = []
    while loose:
        if session.is_concurrent:
            found = set(session.execute_in(f"select id from {unused}", loose))
            locked = set(session.execute_in(f"select id from {unused} for update skip locked", loose))
            # A writer is about to use these again. It may yet fail, so they stay loose.
            session.insert_rows("loose_pieces", ["piece"], list(found - locked))
            loose = {id for (id,) in locked}
        # As a statement of its own, this sees the uses that were committed until the lock was had.
        removed = session.execute_in(f"delete from {unused} returning id, indexed, data", loose)
        documents += [(id, words.of_json(text_of(data))) for id, indexed, data in removed if indexed]
        loose = _release(session, [(id, parts_of(data)) for id, _, data in removed])
    session.unindex_words(documents)


def _release(session: Session, owners: list[tuple[int, list[int]]]) -> set[int]:
    """Ends each owner's use of its pieces, and returns these."""
    for owner, parts in owners:
        session.execute_in("delete from piece_uses where owner = ? and piece in ({})", parts, owner)
    return {piece for _, parts in owners for piece in parts}
