import random
from dataclasses import replace

import pytest

from kenmei_models.encoder.frozen import Encoders
from kenmei_models.encoder.training import Budget
from kenmei_models.ensemble.document import Document, gold, hard
from kenmei_models.ensemble.model import Ensemble, train_ensemble
from kenmei_models.ensemble.student import Student
from kenmei_models.errors import KenmeiError
from kenmei_models.evaluation.metrics import f1, span_counts
from kenmei_models.example import Span
from kenmei_models.options import Options

QUICK = Options(epochs=1)


def document(number):
    """Two teachers are right. The third marks only a wrong word, and the fourth skips most documents."""
    words = random.Random(number).sample(["京都", "時代", "の", "と", "本", "を", "は"], 7)
    text = " ".join(words)
    place, era, wrong = (text.index(word) for word in ("京都", "時代", "本"))
    spans = (Span(place, place + 2, "place"), Span(place, place + 2, "name"), Span(era, era + 2, "era"))
    systems = {"a": spans, "b": spans, "noisy": [Span(wrong, wrong + 1, "era")]}
    return Document(text, systems | ({} if number % 4 else {"rare": spans}), spans)


LABELLED = [document(number) for number in range(16)]
DOCUMENTS = LABELLED + [replace(document(number), spans=None) for number in range(16, 24)]
NEW = [document(number) for number in range(30, 36)]


def quality(found, documents=NEW):
    return f1(span_counts(found, gold(documents)))


def alone(documents):
    return [replace(document, systems={}) for document in documents]


@pytest.fixture(scope="module")
def encoders(tiny):
    return Encoders(tiny)


@pytest.fixture(scope="module")
def stack(encoders):
    return train_ensemble(DOCUMENTS, encoders, Options(epochs=50), "stack")


@pytest.fixture(scope="module")
def pde(stack):
    return replace(stack, method="pde", combiner=None)


@pytest.mark.parametrize("method", ["stack", "pde", "majority", "dawid-skene", "distillation", "bert"])
def test_each_method_learns_and_survives_saving(encoders, tmp_path, method):
    ensemble = train_ensemble(DOCUMENTS, encoders, Options(epochs=50), method)
    asked = [*NEW, *alone(NEW), Document(""), Document(" ", {"a": []})]
    found = ensemble.suggest(asked)
    assert quality(found[:12], NEW * 2) > 0.9
    assert found[12:] == [[], []]
    assert [list(map(hard, *ensemble.suggest([one]))) for one in asked] == [list(map(hard, one)) for one in found]
    ensemble.save(tmp_path / "model", {})
    assert Ensemble.load(tmp_path / "model").suggest(asked) == found


@pytest.mark.parametrize("share", [0.5, 1])
def test_the_encoder_can_be_tuned(encoders, tmp_path, share):
    done = []
    ensemble = train_ensemble(DOCUMENTS, encoders, Options(epochs=35), "pde", tuned_share=share, progress=done.append)
    assert done == sorted(done) and 0.9 < done[-1] <= 1
    assert quality(found := ensemble.suggest(NEW)) > 0.9
    ensemble.save(tmp_path / "model", {})
    assert Ensemble.load(tmp_path / "model").suggest(NEW) == found


def test_the_default_follows_the_data(encoders):
    fallible = [replace(one, systems={"a": one.systems["a"][1:], "b": one.systems["b"][:2]}) for one in DOCUMENTS]
    assert train_ensemble(fallible, encoders, QUICK).method == "stack"
    assert train_ensemble(DOCUMENTS, encoders, QUICK).method == "pde"  # a teacher may have memorised the gold
    assert train_ensemble(DOCUMENTS[15:], encoders, QUICK).method == "majority"
    assert train_ensemble(alone(LABELLED) + DOCUMENTS[16:], encoders, QUICK).method == "pde"


def test_the_filter_keeps_what_a_teacher_proposed_with_its_offsets(pde):
    era = NEW[0].spans[2]
    inside_a_token = replace(era, end=era.end - 1)
    asked = [replace(NEW[0], systems={"new": spans}) for spans in ([era], [inside_a_token], [])]
    assert [list(map(hard, spans)) for spans in pde.suggest(asked)] == [[era], [inside_a_token], []]


def test_skipping_a_document_is_not_finding_nothing(encoders):
    student = Student.new(encoders, 0, seed=0)
    student.distil(DOCUMENTS, Budget())
    (found,) = student.suggest([NEW[0].text])
    assert min(span.score for span in found) > 0.6
    assert len(found) == 10  # three teachers' three spans, and the noisy one's


def test_the_stacker_outvotes_a_majority_and_mends_labels(encoders):
    def misled(one):
        noise = one.systems["noisy"]
        return replace(one, systems={"a": [replace(s, label="thing") for s in one.spans], "b": noise, "c": noise})

    ensemble = train_ensemble(list(map(misled, LABELLED)), encoders, QUICK)
    assert quality(ensemble.suggest(list(map(misled, NEW)))) == 1


@pytest.mark.parametrize("method", ["stack", "dawid-skene"])
def test_new_teachers_count_as_average_ones(encoders, method):
    renamed = [replace(one, systems={name * 2: spans for name, spans in one.systems.items()}) for one in NEW]
    assert quality(train_ensemble(DOCUMENTS, encoders, QUICK, method).suggest(renamed)) == 1


def test_a_long_text_is_read_through_windows(pde):
    text = " ".join(one.text for one in NEW * 10)
    assert sum(span.label == "era" for span in pde.suggest([Document(text)])[0]) == 60


def test_one_labelled_document_is_enough(encoders):
    assert quality(train_ensemble(LABELLED[:1], encoders, QUICK, "stack").suggest(NEW)) > 0.9


@pytest.mark.parametrize(
    ("documents", "method", "message"),
    [
        ([], None, "No system proposes"),
        (alone(LABELLED), "pde", "No system proposes"),
        (DOCUMENTS[16:], "pde", "needs accepted spans"),
        (alone(LABELLED) + DOCUMENTS[16:], "stack", "on labelled records"),
        ([Document("京都", {"a": [Span(0, 2, "x")], "b": [], "c": []})], None, "agree on no span"),
        ([Document("京都", {"a": [Span(0, 3, "x")]})], None, "0 to 3 of a is empty or outside"),
        (DOCUMENTS, "best", "not an ensemble method"),
    ],
)
def test_bad_input_names_the_fix(encoders, documents, method, message):
    with pytest.raises(KenmeiError, match=message):
        train_ensemble(documents, encoders, QUICK, method)


def test_a_damaged_folder_is_reported(stack, tmp_path):
    stack.save(tmp_path / "model", {})
    (tmp_path / "model/stacker.safetensors").write_bytes(b"")
    with pytest.raises(KenmeiError, match="damaged"):
        Ensemble.load(tmp_path / "model")
