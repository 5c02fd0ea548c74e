import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import logsumexp
from transformers import AutoTokenizer

from kenmei_models.encoder.network import Network
from kenmei_models.encoder.windows import read_tokens, windows
from kenmei_models.example import Example, Span
from kenmei_models.spans import crf
from kenmei_models.spans.edges import without_particles
from kenmei_models.spans.tags import Scheme, covered
from kenmei_models.text.normalize import normalize
from kenmei_models.text.phrases import Phrases

TRAPS = [
    "𠮷",
    "ｶﾞ",
    "ｶ",
    "ﾞ",
    "㈱",
    "㍻",
    "…",
    "\r\n",
    "👩‍👩‍👧",
    "\0",
    "\ud800",
    "　",
    " ",
    "葛\U000e0100",
    "İ",
    "a",
    "時代",
    "[SEP]",
]
NOISE = st.lists(st.sampled_from(TRAPS) | st.characters(), max_size=8).map("".join)


@pytest.fixture(scope="module", params=["mecab", "wordpiece", "sentencepiece"])
def network(request, checkpoints):
    return Network(checkpoints[request.param])


@given(NOISE, NOISE)
def test_tokens_point_into_the_text_as_given(network, before, after):
    text = f"{before} 、京都、{after}"
    offsets = network.tokenizer.tokens(text).offsets
    assert all(0 <= start < end <= len(text) for start, end in offsets)
    assert offsets == sorted(offsets)
    tokens = covered(offsets, len(before) + 2, len(before) + 4)
    assert text[offsets[tokens[0]][0] : offsets[tokens[-1]][1]] == "京都"


@given(NOISE, NOISE)
def test_phrases_point_into_the_text_as_given(before, after):
    text = f"{before}。ｶﾞｲﾄﾞ。{after}"
    assert "ｶﾞｲﾄﾞ" in [text[start:end] for start, end, _ in Phrases({"ガイド"}).find(text)]


@given(st.integers(0, 2000))
def test_windows_own_every_token_once(network, length):
    tokens = list(range(length))
    cuts = windows(length, network)
    assert [token for cut in cuts for token in tokens[cut.seen][cut.owned]] == tokens
    assert all(len(tokens[cut.seen]) <= network.max_tokens for cut in cuts)


def test_a_text_is_read_alike_in_any_batch(network):
    texts = ["京都の茶碗", "江戸時代の仮面。" * 80, ""]
    for text, together in zip(texts, read_tokens(network, texts), strict=True):
        assert len(together) == len(network.tokenizer.tokens(text).ids)
        np.testing.assert_allclose(together, read_tokens(network, [text])[0], atol=0.06)


def test_overlapping_spans_survive_tagging():
    spans = [Span(0, 2, "国"), Span(0, 2, "所在地"), Span(0, 4, "運営者"), Span(4, 5, "国"), Span(5, 6, "国")]
    scheme, offsets = Scheme.of([Example("", spans=tuple(spans))]), [(at, at + 1) for at in range(7)]
    tags = scheme.tags(offsets, spans)
    assert scheme.decode(np.where(np.stack([tags == 1, tags == 2], axis=-1), 20.0, -20.0), offsets) == sorted(spans)


@given(arrays(np.float32, (4, 2, 2), elements=st.floats(-4, 4, width=32)))
def test_the_crf_agrees_with_trying_every_tagging(logits):
    tags = [None, *itertools.product(range(2), range(2))]
    valid = [
        tagging
        for tagging in itertools.product(tags, repeat=4)
        if all(
            not (tag and tag[1]) or (last and last[0] == tag[0]) for last, tag in itertools.pairwise([None, *tagging])
        )
    ]
    scores = np.array([sum(logits[at][tag] for at, tag in enumerate(tagging) if tag) for tagging in valid])
    nothing, first = torch.zeros(4, 2, dtype=torch.bool), torch.arange(4) == 0
    loss = crf.loss(torch.from_numpy(logits), nothing, nothing, first, torch.tensor([0, 0]))
    assert loss.item() == pytest.approx(logsumexp(scores), abs=1e-3)
    for start, last, label, score in crf.segments(logits):
        wanted = ((label, 0), *[(label, 1)] * (last - start))
        has = [one[start : last + 1] == wanted and one[last + 1 : last + 2] != ((label, 1),) for one in valid]
        assert score == pytest.approx(np.exp(logsumexp(scores[has]) - logsumexp(scores)), abs=1e-3)


def test_a_batch_that_does_not_fit_in_memory_is_split(tiny):
    network, rows = Network(tiny.encoder), [[10 + place] * place for place in range(1, 8)]
    whole = network.read(rows)

    def two_at_most(_, given):
        if len(given[0]) > 2:
            raise torch.OutOfMemoryError

    network.register_forward_pre_hook(two_at_most)
    np.testing.assert_allclose(np.concatenate(network.read(rows)), np.concatenate(whole), atol=0.06)


def test_ids_are_those_of_the_stock_tokenizer(network):
    stock = AutoTokenizer.from_pretrained(network.body.name_or_path)

    @given(st.text("京都時代の茶碗ろうｶﾞ㈱ 。aB1𠮷"))
    def check(text):
        assert network.tokenizer.ids([text]) == [stock(normalize(text), add_special_tokens=False)["input_ids"]]

    check()


@pytest.mark.parametrize(("tokens", "end"), [([(0, 2), (2, 4), (4, 5)], 3), ([(0, 3), (3, 4), (4, 5)], 4)])
def test_a_particle_is_cut_off_only_where_it_shares_its_token(tokens, end):
    assert without_particles("カナダの港", tokens, [Span(0, 4, "国")]) == [Span(0, end, "国")]
