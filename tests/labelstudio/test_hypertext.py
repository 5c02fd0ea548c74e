from html import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kenmei.labelstudio.hypertext import parse, strip_tags

CASES = {
    "<p>𠮷田 &amp; <b>bowl</b></p>\n<p>from<br>Kyoto.</p>": "𠮷田 & bowl\nfrom\nKyoto.",
    "<!DOCTYPE html>\n<html>\n<head>\n<title>t</title>\n</head>\n<body> a</body>\n</html>\n": " a\n\n",
    " \n<style>b {}</style> a<style>i>b {}</style>": "ai>b {}",
    "a<script>if (1<b) '</p>'</script>b<iframe src='x'>c</iframe><!-- <p>d</p> -->e": "abe",
    "a\r\nb\rc\r<!-- -->\nd&#13;&#10;e": "a\nb\nc\nd\ne",
    "<pre>\n\na</pre><textarea>\nb</textarea>": "\nab",
    "a</br>b<BR/>c</i>": "a\nb\nc",
    "&copy2020 &notit; &nosuch; &#x20BB7; &fjlig; a<3 & b": "©2020 ¬it; &nosuch; 𠮷 fj a<3 & b",
    '<a title="1>0" href=x>a</a><template>b</template>': "a",
    "<table> <tr><td>a<td>b</tr>c<i>d</i></table>e": "cd abe",
    "a<noscript><b>c</b></noscript>": "a<b>c</b>",
    "a<b": "a",
    "": "",
}
PIECES = ["<p>", "</p>", "<b>", "</b>", "<br>", "<!-- x -->", "<script>1<2</script>", "<pre>", "<style>", "</style>"]
PIECES += ["<head>", "<body>", "&amp;", "&#x20BB7;", "&copy", "\r\n", "\r", "\n", " ", "<", "&", "京都", "𠮷"]
TABLES = ["<table>", "</table>", "<tr>", "<td>", "</td>", "<form>", "<template>", "<noscript>", "<iframe>", "</iframe>"]
WORDS = st.text("京都𠮷a<&>\"'", min_size=1, max_size=5)


@pytest.mark.parametrize(("html", "text"), CASES.items())
def test_text_is_what_the_editor_counts(html, text):
    assert parse(html).text == text


@given(st.lists(st.tuples(WORDS, st.sampled_from(["b", "p", "div", "a"])), min_size=1, max_size=6))
def test_each_word_maps_to_its_own_html(words):
    page = parse(html := "".join(f"<{tag} id='>'>{escape(word)}</{tag}><!-- - -->" for word, tag in words))
    assert page.text == "".join(word for word, _ in words)
    at = 0
    for word, _ in words:
        assert html[slice(*page.source(at, at + len(word)))] == escape(word)
        at += len(word)


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join), st.data())
def test_locate_undoes_source(html, data):
    page = parse(html)
    start = data.draw(st.integers(0, len(page.text)))
    end = data.draw(st.integers(start, len(page.text)))
    assert page.locate(*page.source(start, end)) == (start, end)


@given(st.lists(st.sampled_from(PIECES + TABLES) | st.text(max_size=3), max_size=25).map("".join))
def test_any_input_maps_into_itself(html):
    for page in (parse(html), strip_tags(html)):
        for index in range(len(page.text)):
            start, end = page.source(index, index + 1)
            assert 0 <= start < end <= len(html)
            assert index in range(*page.locate(start, end))


def test_markup_alone_has_no_text():
    page = parse("<p>ab</p><p>cd</p>")
    assert page.locate(5, 12) == (2, 2)
    assert page.locate(0, 9) == (0, 2)
