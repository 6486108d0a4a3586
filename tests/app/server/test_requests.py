"""Reading requests from a connection, however their bytes are cut up."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from classmark.http.messages import Refusal
from classmark.server.requests import LARGEST_HEAD, LONGEST_TARGET, Requests

CHUNKED = b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"


def arriving(stream, step=1 << 30, sent=None):
    unread = bytearray(stream)

    def receive(size):
        piece = bytes(unread[: min(size, step)])
        del unread[: len(piece)]
        return piece

    return Requests(receive, [].append if sent is None else sent.append)


def read(requests):
    requests.read_head()
    return requests.target, b"".join(requests.body())


def framed(pieces, is_chunked):
    if not is_chunked:
        return b"Content-Length: %d\r\n\r\n%b" % (len(b"".join(pieces)), b"".join(pieces))
    chunks = b"".join(b"%x;a=b\r\n%b\r\n" % (len(piece), piece) for piece in pieces)
    return b"Transfer-Encoding: Chunked\r\n\r\n%b0\r\nAuthorization: late\r\n\r\n" % chunks


_PIECES = st.lists(st.sampled_from([b"\r\n", b"\n", b"\r", b"0\r\n\r\n", b"{}", b"GET / HTTP/1.1\r\n\r\n"]))
_UPGRADE = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\n"


@given(st.lists(st.tuples(_PIECES, st.booleans(), st.sampled_from([b"", _UPGRADE]))), st.integers(1, 200))
def test_each_request_keeps_its_own_body_wherever_the_stream_is_cut(sent, step):
    stream = b"".join(
        b"POST /%d HTTP/1.1\r\n%b%b" % (number, offer, framed(pieces, is_chunked))
        for number, (pieces, is_chunked, offer) in enumerate(sent)
    )
    requests = arriving(stream, step)
    for number, (pieces, _, _) in enumerate(sent):
        assert read(requests) == (f"/{number}", b"".join(pieces))
        assert requests.may_go_on
        assert "authorization" not in requests.headers
    with pytest.raises(EOFError):
        requests.read_head()


def test_bytes_past_ascii_stay_in_the_url():
    target, _ = read(arriving("GET /é/_search?q=ü{} HTTP/1.1\r\n\r\n".encode()))
    assert target.encode("latin-1").decode() == "/é/_search?q=ü{}"


@pytest.mark.parametrize(
    ("head", "status"),
    [
        (b"GET /\r\n", 400),
        (b"DELETE papers/_doc/1 HTTP/1.1\r\n", 400),
        (b"GET / HTTP/1.1\r\nHost: a\r\nHost: b\r\n", 400),
        (b"GET / HTTP/1.1\r\nExpect: more\r\n", 417),
        (b"POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n", 501),
        (b"GET / HTTP/2.0\r\n", 400),
        (b"GET /a b HTTP/1.1\r\n", 400),
        (b"GET / HTTP/1.1\nHost: secret\n", 400),
        (b"GET / HTTP/1.1\r\nA: secret\r\n folded\r\n", 400),
        (b"GET / HTTP/1.1\r\nA : secret\r\n", 400),
        (b"GET / HTTP/1.1\r\nA: secret\rB: 1\r\n", 400),
        (b"GET / HTTP/1.1\r\nUpgrade: a\nContent-Length: 1\r\n", 400),
        (b"POST / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n", 400),
        (b"POST / HTTP/1.1\r\nContent-Length: -1\r\n", 400),
        (b"POST / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n", 400),
        (b"POST / HTTP/1.1\r\nTransfer-Encoding: gzip, chunked\r\n", 501),
        (b"GET /%b HTTP/1.1\r\n" % (b"a" * LONGEST_TARGET), 414),
        (b"GET / HTTP/1.1\r\nA: %b\r\n" % (b"a" * LARGEST_HEAD), 431),
    ],
    ids=lambda value: str(value)[:70],
)
def test_a_head_that_could_be_read_in_two_ways_or_is_too_large_is_refused(head, status):
    requests = arriving(head + b"\r\n")
    with pytest.raises(Refusal) as refused:
        requests.read_head()
    assert (refused.value.status, requests.may_go_on) == (status, False)
    assert "secret" not in str(refused.value)


@pytest.mark.parametrize(
    "body", [b"x\r\n", b"1\r\nab\r\n", b"1\r\na", b"0\r\nA: %b\r\n\r\n" % (b"a" * 10**6)], ids=len
)
def test_no_request_follows_a_badly_chunked_body(body):
    requests = arriving(CHUNKED + body, step=10_000)
    with pytest.raises(EOFError):
        read(requests)
    assert not requests.may_go_on


@pytest.mark.parametrize(
    ("rest", "may_go_on"),
    [(b"1.1\r\nConnection: te, Close", False), (b"1.0", False), (b"1.0\r\nConnection: Keep-Alive", True)],
)
def test_a_connection_lasts_as_the_client_asks(rest, may_go_on):
    read(requests := arriving(b"GET / HTTP/%b\r\n\r\n" % rest))
    assert requests.may_go_on == may_go_on


def test_a_client_that_waits_for_consent_gets_it_only_if_its_body_is_wanted():
    stream, sent = b"POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n{}", []
    refused = arriving(stream, sent=sent)
    refused.read_head()
    assert not refused.may_go_on
    refused.finish()
    assert (sent, refused.has_begun()) == ([], False)  # a body that came all the same is skipped
    assert read(arriving(stream, sent=sent)) == ("/", b"{}")
    assert sent == [b"HTTP/1.1 100 Continue\r\n\r\n"]
