"""The other machines, as a replay has them: each request gets its recorded answer, or is refused and named."""

import re
import threading
from collections import defaultdict, deque
from collections.abc import Callable
from itertools import chain, islice
from typing import Any
from urllib.parse import urlsplit

from graphmind.providers.apis import CHAT
from graphmind.proxy.http.destinations import Destination, Hosts
from graphmind.proxy.http.messages import Reply, cut_off, refusal, whole_reply
from graphmind.proxy.model.outside import CONNECT, REFUSED_REQUEST, UNREACHABLE, UNREAD, OutsideCall
from graphmind.proxy.model.proxied import ADDRESS, BROKE_OFF, HEADERS, UNALTERED, body_bytes
from graphmind.proxy.model.serving import Source
from graphmind.proxy.model.side_calls import is_side_call
from graphmind.proxy.replay import replies
from graphmind.proxy.replay.matching import MOST_COMPARED, least_different
from graphmind.proxy.replay.recording import Recording, digest_of, is_cut
from graphmind.proxy.replay.renaming import Renaming
from graphmind.record.call import Call
from graphmind.redaction import MASK
from graphmind.runs.compare.differences import Difference
from graphmind.runs.compare.noise import Noise
from graphmind.runs.model import Execution
from graphmind.runs.payloads import masking

# These change nothing on a server, so a cache may spare them.
_READING = ("GET", "HEAD", "OPTIONS")
# A masked value that the program only sends back: a token from signing in, or the signature in a link.
_ONLY_SENT_BACK = re.compile(
    rf'"(?!refresh)\w*(?:token|jwt|session)(?:_?id)?": ?"{re.escape(MASK)}"|[?&][\w-]+={re.escape(MASK)}', re.I
)
_SIGN_IN = re.compile(r"/(?:access_?)?token/?$|/oauth|/log_?in/?$", re.I)


class OutsideWorld:
    """`report` is told of each request that is refused, with its differences, and whether that fails the replay."""

    def __init__(
        self,
        recording: Recording,
        noise: Noise,
        renaming: Renaming,
        allowed: Hosts,
        accepts: bool,
        report: Callable[[str, list[Difference], bool], None],
    ) -> None:
        self.answered = self.let_through = 0
        # The addresses to which connections were let through unread.
        self.tunnels: set[str] = set()
        # The requests that were answered, as they are stored.
        self.compared: list[Any] = []
        self._noise, self._allowed, self._report = noise, allowed, report
        self._renaming, self._accepts, self._known_ids = renaming, accepts, 0
        # For each request that was answered: what was recorded, and whether it was accepted though it differs.
        self.sources: dict[Call, tuple[Execution, bool]] = {}
        self._lock = threading.Lock()
        self._unused: defaultdict[bytes, deque[Execution]] = defaultdict(deque)
        self._sent: set[str] = set()
        self._unread: dict[str, str] = {}
        self._unreachable: list[str] = []
        self._read = {str(call.execution.attributes.get(ADDRESS, "")) for call in recording.calls}
        for each in recording.requests:
            if each.input["method"] != CONNECT:
                self._unused[digest_of(self._recorded_content(each))].append(each)
                self._read.add(urlsplit(each.input["url"]).netloc)
            elif UNREAD in each.output:
                self._unread[each.input["url"]] = str(each.output[UNREAD])
            elif UNREACHABLE in each.output:
                self._unreachable.append(each.input["url"])

    @property
    def left_over(self) -> list[str]:
        """The recorded requests that changed something, and that the program no longer made."""
        unused = (each for same in self._unused.values() for each in same if each.output)
        named = (_named(each.input) for each in sorted(unused, key=lambda each: each.started) if _matters(each.input))
        # One that was let through took the place of those like it.
        return [name for name in named if name not in self._sent]

    def lets_through(self, destination: Destination) -> bool:
        return destination in self._allowed

    def why_not_read(self, destination: Destination) -> str:
        return "" if destination.authority in self._read else self._unread.get(destination.address, "")

    def was_unreachable(self, destination: Destination) -> bool:
        with self._lock:
            if was := destination.address in self._unreachable:
                self._unreachable.remove(destination.address)
            return was

    def may_have_model(self, destination: Destination) -> bool:
        # A test's recording and a trace have no addresses.
        return "" in self._read or destination.address in self._read

    def note_tunnel(self, destination: Destination, why: str) -> None:
        if is_side_call(destination.host, "/"):
            return
        if self.lets_through(destination):
            self.tunnels.add(destination.address)
        else:
            refused = f"A connection to {destination.address} was refused. No recording can answer it, since {why}."
            self._report(f"{refused} {_how_to_allow(destination)}", [], True)

    def source_for(self, call: OutsideCall, destination: Destination, in_tool: bool) -> Source | None:
        request = call.without_secrets(call.input)
        with self._lock:
            content = self._content(request)
            recorded, is_same = self._take(request, content)
            why = _why_unusable(recorded) if recorded else ""
            if recorded and not why:
                call.replayed, self.sources[call] = True, (recorded, not is_same)
                if not call.is_side_call:
                    self.answered += 1
                    self.compared.append(recorded.input)
                return lambda: _reply(replies.renamed(recorded, self._renaming))
            if self.lets_through(destination):
                self.let_through += not call.is_side_call
                self._sent.add(_named(content))
                return None
            found = [] if recorded else self._closest(content, _named)[1]
        call.is_refused = True
        why = why or ("It differs from the recording." if found else "The recording does not have it.")
        call.trouble = f"{REFUSED_REQUEST} {why}"
        if not call.is_side_call:
            # Outside a tool, what only reads is most often a library filling its cache.
            fails = bool(recorded) or in_tool or request["method"] not in _READING
            self._report(f"{_named(content)} was refused. {why} {_how_to_allow(destination)}", found, fails)
        return lambda: refusal(CHAT.error(400, f"Graphmind does not let a replay send this to {destination.host}."))

    def _content(self, request: Any) -> Any:
        masked = masking.mask(request)
        address = {"method": masked["method"], "url": masked["url"]}
        return address if _is_side_call(masked) else address | self._noise.remove(masked)

    def _recorded_content(self, recorded: Execution) -> Any:
        return self._content(self._renaming.forward(recorded.input))

    def _take(self, request: Any, content: Any) -> tuple[Execution | None, bool]:
        """Returns the recorded request that this one repeats, and whether it is the same."""
        if not self._same(content) and (near := self._closest(content, _to_host)[0]):
            # A tool may send an id that it has just made, before the model has seen it.
            self._renaming.learn(near[0].input, request)
        if same := self._same(content):
            return same.popleft(), True
        near = self._closest(content, _named)[0] if self._accepts else None
        return near.popleft() if near else None, False

    def _same(self, content: Any) -> deque[Execution] | None:
        if self._known_ids != len(self._renaming.ids):
            self._known_ids = len(self._renaming.ids)
            unused = sorted(chain.from_iterable(self._unused.values()), key=lambda each: each.started)
            self._unused.clear()
            for each in unused:
                self._unused[digest_of(self._recorded_content(each))].append(each)
        return self._unused.get(digest_of(content))

    def _closest(self, content: Any, kind: Callable[[Any], str]) -> tuple[deque[Execution] | None, list[Difference]]:
        """Returns the equal requests of this one's kind that differ least from it, and how."""
        recorded = ((same, self._recorded_content(same[0])) for same in self._unused.values() if same)
        alike = ((same, each, content) for same, each in recorded if kind(each) == kind(content))
        return least_different(islice(alike, MOST_COMPARED)) or (None, [])


def _to_host(request: Any) -> str:
    return f"{request['method']} {urlsplit(request['url']).netloc}"


def _named(request: Any) -> str:
    return f"{request['method']} {request['url']}"


def _is_side_call(request: Any) -> bool:
    url = urlsplit(request["url"])
    return is_side_call(url.netloc, url.path)


def _matters(request: Any) -> bool:
    """A program keeps a token for as long as it lasts, and so signs in only now and then."""
    return not (request["method"] in _READING or _is_side_call(request) or _SIGN_IN.search(request["url"]))


def _how_to_allow(destination: Destination) -> str:
    return f"To let it through, allow {destination.host}."


def _why_unusable(recorded: Execution) -> str:
    if recorded.output is None:
        return "Its answer was not recorded." if recorded.status == "ok" else ""
    try:
        body = recorded.output["body"]
        if is_cut(body):
            return f"Its answer was not recorded whole. {body.get('note', '')}"
        _reply(recorded)
    except (LookupError, TypeError, ValueError, AttributeError):
        return "Its recorded answer is damaged."
    if isinstance(body, str) and not recorded.attributes.get(UNALTERED) and MASK in _ONLY_SENT_BACK.sub("", body):
        # An error's text is shown or logged, where a good answer may well be saved.
        return "" if recorded.output["status"] >= 400 else replies.ALTERED
    return ""


def _reply(recorded: Execution) -> Reply | None:
    if (answer := recorded.output) is None:
        return None
    headers = replies.valid_headers(recorded.attributes.get(HEADERS))
    length = headers.pop("content-length", None)
    reply = whole_reply(
        int(answer["status"]), body_bytes(answer["body"]), replies.without_wait(headers, answer["status"])
    )
    if recorded.attributes.get(BROKE_OFF):
        reply.headers.pop()
        reply.chunks = cut_off(reply.chunks, "The recorded answer ends here.")
    elif length and recorded.input["method"] == "HEAD":
        reply.headers[-1] = "content-length", length
    return reply
