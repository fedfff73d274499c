"""Holds Embedder to sentence-transformers, and Classifier to transformers' pipelines."""

import json
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import rushlight
from conftest import BUILD
from harness.checkpoints import SENTENCES, edit_json
from rushlight.pretrained import _encoders

SIZES = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "initializer_range": 0.3,
}
TEXTS = ["", "a", "The FILM [SEP] opens", "\u4f60\u597d", " ".join(SENTENCES[:9]), *SENTENCES[:20]]
PAIRS = [
    (" ".join(["film"] * a), " ".join(["plot"] * b))
    for a in (1, 18, 19, 50)
    for b in (3, 19, 20, 50)
]


def checkpoint(folder, kind="BertModel", **changes):
    torch.manual_seed(0)
    words = sorted({word.strip(".,") for word in " ".join(SENTENCES).split()} | {".", ","})
    tokens = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", *words]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    transformers.BertTokenizer(vocabulary, do_lower_case=False).save_pretrained(folder)
    model = getattr(transformers, kind)
    sizes = SIZES | {"vocab_size": len(tokens), "max_position_embeddings": 40, "pad_token_id": 1}
    model(model.config_class(**sizes | changes)).save_pretrained(folder)
    return folder


class Traced:
    """Exports checkpoints with the same weights and other settings. They are traced once."""

    def __init__(self, folder):
        self.folder, self._method, self._trace = folder, None, _encoders.traced
        self.path = folder / "model.rush"
        self.export(folder).save(self.path)

    def export(self, folder, **options):
        def once(*arguments):
            self._method = self._method or self._trace(*arguments)
            return self._method

        with mock.patch.object(_encoders, "traced", once):
            return rushlight.pretrained.export(folder, **options)

    def with_modules(self, folder, *later, **options):
        first = modules.Transformer(str(self.folder), max_seq_length=12)
        SentenceTransformer(modules=[first, *later], **options).save(
            str(folder), create_model_card=False
        )
        return folder


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return Traced(checkpoint(tmp_path_factory.mktemp("bert")))


@pytest.fixture(scope="module")
def headed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("headed")
    return Traced(checkpoint(folder, "BertForSequenceClassification", num_labels=3))


def assert_embeds_alike(program, name, texts=TEXTS, tolerance=2e-5):
    found = rushlight.Embedder(program).embed(texts)
    expected = SentenceTransformer(str(name)).encode(texts)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, strict=True)


def assert_ranks_alike(found, expected, tolerance=1e-5):
    for ours, theirs in zip(found, expected, strict=True):
        assert [each.label for each in ours] == [each["label"] for each in theirs]
        scores = [each["score"] for each in theirs]
        assert [each.score for each in ours] == pytest.approx(scores, abs=tolerance)


def pipeline_scores(name, inputs, **options):
    pipeline = transformers.pipeline("text-classification", str(name), top_k=None, truncation=True)
    named = [x if isinstance(x, str) else {"text": x[0], "text_pair": x[1]} for x in inputs]
    return pipeline(named, **options)


def test_a_plain_encoder_gives_the_mean(bert):
    assert_embeds_alike(bert.path, bert.folder)
    ours = rushlight.Embedder(bert.path)
    assert ours.embed([]).shape == (0, 32)
    alone = [ours.embed(text) for text in TEXTS]
    np.testing.assert_allclose(ours.embed(iter(TEXTS * 9)), alone * 9, rtol=0, atol=1e-5)


@pytest.mark.parametrize("include_prompt", [False, True])
def test_every_pooling_after_a_prompt(bert, include_prompt, tmp_path):
    pooling = modules.Pooling(32, modules.Pooling.POOLING_MODES[::-1], include_prompt)
    bert.with_modules(tmp_path, pooling, prompts={"q": "the plot "}, default_prompt_name="q")
    assert_embeds_alike(bert.export(tmp_path), tmp_path)


def test_dense_layers_normalisation_and_a_narrower_vector(bert, tmp_path):
    kinds = (torch.nn.GELU, torch.nn.ReLU, torch.nn.Sigmoid, torch.nn.Identity, torch.nn.Tanh)
    layers = [modules.Dense(32 - i, 31 - i, i != 1, kind()) for i, kind in enumerate(kinds)]
    bert.with_modules(tmp_path, modules.Pooling(32), *layers, modules.Normalize(), truncate_dim=9)
    assert_embeds_alike(bert.export(tmp_path), tmp_path, tolerance=1e-6)


def test_older_settings_with_lower_casing(bert, tmp_path):
    bert.with_modules(tmp_path, modules.Pooling(32))
    flags = {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True}
    (tmp_path / "1_Pooling/config.json").write_text(
        json.dumps({"word_embedding_dimension": 32} | flags)
    )
    (tmp_path / "sentence_bert_config.json").write_text(
        '{"max_seq_length": 7, "do_lower_case": true}'
    )
    edit_json(tmp_path / "tokenizer_config.json", truncation_side="left")
    assert_embeds_alike(bert.export(tmp_path), tmp_path)


@pytest.mark.parametrize(
    ("module", "name"),
    [
        (lambda: modules.LayerNorm(32), "LayerNorm"),
        (lambda: modules.Dense(32, 32, use_residual=True), "use_residual"),
        (lambda: modules.Dense(32, 8, activation_function=torch.nn.Mish()), "Mish"),
    ],
)
def test_what_it_cannot_follow_is_named(bert, module, name, tmp_path):
    with pytest.warns(UserWarning, match=name):
        program = bert.export(bert.with_modules(tmp_path, modules.Pooling(32), module()))
    with pytest.raises(rushlight.Error, match=f"cannot embed: .*{name}"):
        rushlight.Embedder(program)


def test_a_model_that_sees_padding_gets_none(tmp_path):
    program = rushlight.pretrained.export(checkpoint(tmp_path, "ConvBertModel", embedding_size=32))
    reference = SentenceTransformer(str(tmp_path))
    alone = reference.encode(TEXTS, batch_size=1)
    assert np.abs(reference.encode(TEXTS) - alone).max() > 1e-2
    np.testing.assert_allclose(rushlight.Embedder(program).embed(TEXTS), alone, rtol=0, atol=1e-4)


def test_roberta_is_truncated_to_the_positions_that_it_has(tmp_path):
    program = rushlight.pretrained.export(checkpoint(tmp_path, "RobertaModel"))
    edit_json(tmp_path / "tokenizer_config.json", model_max_length=38)
    assert_embeds_alike(program, tmp_path)


@pytest.mark.parametrize("problem", [None, "multi_label_classification", "regression"])
def test_scores_of_texts_and_pairs(headed, problem, tmp_path):
    folder = shutil.copytree(headed.folder, tmp_path / "model")
    edit_json(folder / "config.json", problem_type=problem)
    ours, inputs = rushlight.Classifier(headed.export(folder)), [*TEXTS, *PAIRS]
    expected = pipeline_scores(folder, inputs, max_length=40)
    assert_ranks_alike(ours.classify(inputs), expected)
    assert_ranks_alike(
        [ours.classify(inputs[0]), ours.classify(inputs[-1])], [expected[0], expected[-1]]
    )


def test_wrong_files_and_inputs(bert, headed):
    def changed(model, **changes):
        settings = json.loads(rushlight.load(model.path).attachments["task.json"]) | changes
        return model.export(model.folder, attachments={"task.json": json.dumps(settings).encode()})

    embedder, classifier = rushlight.Embedder(bert.path), rushlight.Classifier(headed.path)
    dense = {"pooling": ["mean"], "layers": [{"type": "dense", "activation": "Tanh"}]}
    for call, message in [
        (lambda: rushlight.Embedder(headed.path), "found one with a head"),
        (lambda: rushlight.Classifier(bert.path), "use embed"),
        (lambda: rushlight.Embedder(changed(bert, max_tokens=None)), "export it again"),
        (lambda: rushlight.Embedder(changed(bert, sentence=dense)), "dense.0"),
        (lambda: rushlight.Classifier(changed(headed, labels=["a"])), "3 logits"),
        (lambda: rushlight.Classifier(changed(headed, head="QuestionAnswering")), "Answering"),
        (lambda: embedder.embed(["a", "\ud800"]), "input 2: the text: expected UTF-8"),
        (lambda: embedder.embed([1]), "expected a string"),
        (lambda: embedder.embed(b"a"), "expected a list of texts"),
        (lambda: classifier.classify([("a", "b", "c")]), "a text or a pair"),
    ]:
        with pytest.raises(rushlight.Error, match=message):
            call()


def test_threads_share_it_and_a_signal_ends_a_call(bert):
    ours = rushlight.Embedder(bert.path, threads=1)
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(ours.embed, TEXTS)), [*map(ours.embed, TEXTS)])
    texts = ["a " * 38] * 40_000
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            ours.embed(texts)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert ours.embed("a").shape == (32,)


def test_embed_command(bert, cli):
    expected = rushlight.Embedder(bert.path).embed(TEXTS)
    lines = cli("embed", bert.path, input="\ufeff" + "\r\n".join(TEXTS)).stdout.splitlines()
    np.testing.assert_allclose([json.loads(line) for line in lines], expected, rtol=0, atol=1e-5)
    assert (
        "line 2: expected UTF-8"
        in cli("embed", bert.path, input="a\n\xff", encoding="latin-1", status=1).stderr
    )
    command = ["timeout", "60", BUILD / "bin/rushlight", "embed", bert.path]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as child:
        child.stdin.write(b"a\n")  # It answers while its input is still open.
        assert json.loads(child.stdout.readline()) == pytest.approx(expected[1], abs=1e-5)


def test_classify_command(headed, cli):
    ours, texts = rushlight.Classifier(headed.path), ["[film, plot]", "", "run", "The plot"]
    for flags, inputs in [([], texts), (["--query", "film"], [("film", text) for text in texts])]:
        lines = cli("classify", headed.path, *texts, "--json", *flags).stdout.splitlines()
        assert_ranks_alike(ours.classify(inputs), map(json.loads, lines))
    label, score = ours.classify("a")[0]
    assert cli("classify", headed.path, "--top", "1", "a").stdout == f"{score:.4f}  {label}\n"
    cli("classify", headed.path, status=2)


@pytest.mark.parametrize("kind", ["ResNetForImageClassification", "ResNetModel"])
def test_images(kind, cli, tmp_path):
    torch.manual_seed(0)
    config = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[16], depths=[1], num_labels=4
    )
    getattr(transformers, kind)(config).save_pretrained(tmp_path)
    transformers.ConvNextImageProcessor(size={"shortest_edge": 32}).save_pretrained(tmp_path)
    arrays = [
        np.random.default_rng(size).integers(0, 4 * size, (size, 50, 3), np.uint8)
        for size in (40, 64)
    ]
    paths = [str(tmp_path / f"{i}.png") for i in range(2)]
    for array, path in zip(arrays, paths, strict=True):
        Image.fromarray(array).save(path)
    rushlight.pretrained.export(tmp_path).save(file := tmp_path / "model.rush")
    if kind == "ResNetModel":
        pipeline = transformers.pipeline("image-feature-extraction", str(tmp_path), pool=True)
        ours = rushlight.Embedder(file)
        lines = cli("embed", file, input="\n".join(paths)).stdout.splitlines()
        for found in (ours.embed(paths), [*map(ours.embed, arrays)], [*map(json.loads, lines)]):
            np.testing.assert_allclose(found, np.reshape(pipeline(paths), (2, 16)), atol=1e-3)
    else:
        ours = rushlight.Classifier(file)
        expected = transformers.pipeline("image-classification", str(tmp_path))(paths)
        assert_ranks_alike(ours.classify(paths), expected, 1e-4)
        lines = cli("classify", file, *paths, "--json").stdout.splitlines()
        assert_ranks_alike(map(ours.classify, arrays), map(json.loads, lines))


PUBLISHED_TEXTS = [*TEXTS, "Wie spät ist es?", "¿Dónde está el baño? 😀", " ".join(SENTENCES)]


@pytest.mark.full
def test_embedder_gives_sentence_vectors(tmp_path):
    """`Embedder.embed` gives all-MiniLM-L6-v2's mean-pooled vector for each text, in float32."""
    name = "sentence-transformers/all-MiniLM-L6-v2"
    texts = [
        "How do I make bread?",
        "Knead the dough, let it rise for an hour, and bake it in a hot oven.",
        "The night train to Vienna leaves from platform 9.",
    ]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    module = transformers.AutoModel.from_pretrained(name).requires_grad_(False)
    states = [module(**tokenizer(text, return_tensors="pt")).last_hidden_state for text in texts]
    expected = torch.nn.functional.normalize(torch.cat([state.mean(1) for state in states]))
    rushlight.pretrained.export(name).save(path := tmp_path / "embedder.rush")
    found = rushlight.Embedder(path).embed(texts)
    np.testing.assert_allclose(found, expected.numpy(), rtol=0, atol=1e-3, strict=True)
    assert_embeds_alike(path, name, PUBLISHED_TEXTS, 1e-3)


@pytest.mark.full
@pytest.mark.parametrize(
    "name", ["intfloat/e5-small-v2", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"]
)
def test_published_embedders(name):
    assert_embeds_alike(rushlight.pretrained.export(name), name, PUBLISHED_TEXTS, 1e-3)


@pytest.mark.full
def test_published_reranker():
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    pairs = [("Is the film any good?", text) for text in PUBLISHED_TEXTS[1:]]
    found = rushlight.Classifier(rushlight.pretrained.export(name)).classify(pairs)
    expected = pipeline_scores(name, pairs)
    assert_ranks_alike(found, expected, 1e-3)
    # Most scores are near 0, where only their ratios can show a fault.
    scores = [each[0]["score"] for each in expected]
    assert [each[0].score for each in found] == pytest.approx(scores, rel=1e-3)
