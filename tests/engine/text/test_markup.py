import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from classmark.engine.text.markup import plain_text, plain_texts
from tests.engine.text import markup_reference

PROSE = [
    "We reject when p<alpha and the comet has n=3 tails, so x>y",
    "when p<alpha with n=3 and nothing closes it",
    "if a<b and c=d>e",
    'if n<time and name="x" then y>0',
    "for 0<p n=3>2",
    "a List<String> or Map<Key, Value> or Set<Option>",
    "mail <jo@example.org> or see <http://example.org/a?b=c> at AT&T",
    r"for $0<q \leq 1$ and $s=2$, $<n_e>$ and $T>T_c$",
    "shares of <IBM> and <Acme Holdings Inc> rose",
    "press <enter> to read&notes; <!wow so> it goes",
]
UNCLOSED = [
    "a comment starts with <!-- and runs on",
    "put a <style> element or a <script> first",
    "usage: convert <input> <source> <title>",
    "begin with <?php and see that x>1, or with <![CDATA[ instead",
]
MARKUP = {
    "<p>one<br>two<BR/>three<li>four": "one two three four",
    "<a href=/x?a=b&c=d class=link>one</a> <font size=+1>two": "one two",
    "<input type=checkbox checked><td nowrap>one<video controls muted>": "one",
    '<img src="a.png" lazy>one<section hidden-until-found>two</section>': "one two",
    """<span title="a > b" onclick='f("<i>")'>one</span>""": "one",
    """<div @click="go"\n:key='k'data-on>one</div><img alt=it's>two""": "one two",
    '<img src="data:image/png;base64,' + "QUJD+/" * 50 + '">one': "one",
    "<!DOCTYPE html><!-- a <b> c -->one<![if IE]>two<![endif]>": "one two",
    '<SCRIPT async>if (a<b) write("<script>")</SCRIPT >one<style>p>a{}</style>': "one",
    '<script src="a.js"/>one<script>f()</script>': "one",
    '<?xml version="1.0"?><dc:Title>one</dc:Title><first_name>two</first_name><pb n="3"/>': "one two",
    "<x><![CDATA[one <em>tw</em>o]]></x>": "one two",
    f"<{'long.' * 10}name/>one": "one",
    "<p>one <!,° two < 5㼞 three --> four": "one two 5㼞 three four",
    "<x><![CDATA[<code>one <String>]]></x>two&#1;three": "one String two three",
    "caf&eacute; &lt;b&gt; &#x41;&#66;": "café b AB",
}


def words(text):
    return re.findall(r"\w+", text)


@pytest.mark.parametrize("text", PROSE + UNCLOSED)
def test_what_only_looks_like_markup_stays_text(text):
    assert plain_text(text) == text


@pytest.mark.parametrize("text", MARKUP)
def test_markup_is_removed(text):
    assert words(plain_text(text)) == MARKUP[text].split()


@given(st.lists(st.sampled_from(PROSE + UNCLOSED), max_size=8).map(" ".join))
def test_one_stray_bracket_never_pairs_with_another(text):
    assert plain_text(text) == text


@given(st.lists(st.sampled_from([*PROSE, *MARKUP]), max_size=8))
def test_prose_keeps_its_words_among_markup(parts):
    assert words(plain_text(" ".join(parts))) == words(" ".join(MARKUP.get(part, part) for part in parts))


@given(
    st.lists(st.sampled_from([*PROSE, *UNCLOSED, *MARKUP, *"<>\"'=& ", "&amp;" * 40]), max_size=12).map(
        "".join
    ),
    st.integers(1, 300),
)
def test_a_limit_does_not_change_what_is_markup(text, limit):
    assert plain_text(text, limit)[:limit] == plain_text(text)[:limit]


BITS = [
    *"<>\"'=&/ \n;#中🚀\u0301\ud83d",
    *("</", "/>", "IBM", "br", "P", "video", "controls", "x:y", "x=", "ab=", "data-x", "Td", "img"),
    *("<IBM>", "<Acme ", "</ibm>", "<DD>", "<P>", "<img ", "<a ", "<b>", "</b>", "<?x", "?>", "<![if"),
    *("<!--", "-->", "<![CDATA[", "]]>", "<script>", "</script>", "<style>", "</style>", "<!DOCTYPE"),
    *("lt;", "&#", "&#x", "41;", "150;", "d800;", "9999999;", "&fjlig;", "&nbsp;"),
]


def test_the_scan_and_the_kernel_agree_with_the_plain_reference():
    draw = random.Random(0)
    parts = BITS, [*BITS, *PROSE, *UNCLOSED, *MARKUP]
    texts = ["".join(draw.choices(some, k=draw.randint(1, 12))) for some in parts * 10_000]
    for text, plain in zip(texts, plain_texts(texts), strict=True):
        assert plain.split() == markup_reference.plain(text).split(), text


def test_a_page_s_indentation_is_not_text():
    opening, closing = "<div>\n" + " " * 40, "&nbsp; \t</div>"
    assert plain_text(opening * 500 + "one   two" + closing * 500, 100) == "\none two\xa0"
    assert plain_text("one   &amp;  two") == "one   &  two"


def test_a_flood_of_accents_is_cut_to_what_a_letter_can_carry():
    assert (
        plain_text("<p>x" + "\u0301\u0323" * 100_000 + " y", 3) == " x" + "\u0323" * 15 + "\u0301" * 15 + " y"
    )


def test_accents_that_join_their_letters_do_not_count_towards_the_limit():
    assert plain_text("<p>" + "e\u0301\u1112\u1161\u11ab" * 500, 601).startswith(" " + "é한" * 300)


@pytest.mark.parametrize("filler", "xé中🚀")
@pytest.mark.parametrize(("written", "plain"), [("&amp;", "&"), ("<br>", " "), ("e\u0301", "é")])
def test_the_scan_sees_every_place_up_to_its_limit_and_no_further(filler, written, plain):
    for place in range(1, 140):
        text = filler * place + written
        assert plain_text(text) == filler * place + plain
        assert plain_text(text, place) is text


def test_an_end_tag_past_the_limit_makes_a_tag_of_a_name_in_brackets():
    text = "<IBM> rose" + " far" * 2000
    assert plain_text(text, 100) is text
    assert plain_text(text + "</IBM>", 100).startswith(" rose")


@pytest.mark.parametrize("head", ["<style>{}</style>", '<img src="data:,{}">', "<img src={}>", "<!--{}-->"])
def test_text_after_a_long_head_of_markup_is_reached(head):
    assert plain_text(head.format("QUJD" * 50_000) + "orbit", limit=1000).strip() == "orbit"


@pytest.mark.parametrize("opener", ["<!--", "<![CDATA[", "<script>", '<a x="<a " ', "<a x='<b y=\"", "<q r "])
def test_a_flood_of_openers_is_read_through(opener):
    assert plain_text(opener * 20_000) == opener * 20_000
