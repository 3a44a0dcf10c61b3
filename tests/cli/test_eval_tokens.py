"""keel eval on tokens, and against the references of padded sequences."""

import numpy as np
import pytest
from seqeval import metrics

from support import task_sets
from support.task_sets import TAGS


@pytest.mark.parametrize("seed", range(3))
def test_entity_f1_equals_seqeval(keel_json, task_set, seed):
    data = task_set("token-classification", seed=seed)
    results = keel_json("eval", *data.arguments)
    assert 0.4 < results["entity_f1"] < 0.9
    for key, score in [
        ("token_accuracy", metrics.accuracy_score),
        ("entity_f1", metrics.f1_score),
        ("entity_precision", metrics.precision_score),
        ("entity_recall", metrics.recall_score),
    ]:
        assert results[key] == pytest.approx(score(data.truth, data.predicted), abs=1e-12)
    by_type = metrics.f1_score(data.truth, data.predicted, average=None)
    assert [each["f1"] for each in results["entity_types"]] == pytest.approx(by_type)


IDS, MASK = np.int32([[0, 1, 2, 3, 3, 3]]), np.int32([[1, 1, 1, 1, 0, 0]])


@pytest.fixture
def command(save, tmp_path):
    (tmp_path / "data").mkdir()
    np.savez(tmp_path / "data/a.npz", IDS, MASK)
    labels = save("tags.txt", "\n".join(TAGS))
    return ["eval", save("m.tflite", task_sets.tagger(6)), "--labels", labels]


def test_tags_by_name_in_a_list_or_an_archive(keel_json, run_keel, command, save, tmp_path):
    listed = keel_json(*command, save("data/list.csv", "file,label\na.npz,_ B-PER I-PER O\n"))
    np.savez(tmp_path / "data/a.npz", IDS, MASK, labels=["-100", "B-PER", "I-PER", "O"])
    for results in (listed, keel_json(*command, tmp_path / "data")):
        assert (results["token_accuracy"], results["entity_f1"]) == pytest.approx((2 / 3, 2 / 3))
    for tags, words in [
        ("B-PER O", "2 labels for 4 tokens"),
        ("O B_PER O O", "did you mean 'B-PER'"),
    ]:
        file = save("data/list.csv", f"a.npz,{tags}\n")
        assert words in run_keel(*command, file, status=2).stderr


def test_shards_with_other_tags_do_not_merge(run_keel, command, save, tmp_path):
    for name in "ab":
        np.savez(tmp_path / f"data/{name}.npz", IDS, MASK, labels=[0, 1, 2, 0])
    command += [tmp_path / "data", "--json", "--shard"]
    first = save("1.json", run_keel(*command, "1/2").stdout)
    run_keel("merge", first, save("2.json", run_keel(*command, "2/2").stdout))
    save("tags.txt", "\n".join(reversed(TAGS)))
    run_keel("merge", first, save("2.json", run_keel(*command, "2/2").stdout), status=2)


def test_references_leave_out_padded_positions(keel_json, command, save, tmp_path):
    reference = np.eye(len(TAGS), dtype=np.float32)[IDS]
    reference[0, 4:, 0] = 1000
    reference[0, 1, 5] = 1.5
    save("references/a.npy", reference)
    command += [tmp_path / "data", "--references", tmp_path / "references"]
    for flags in ([], ["--padding-mask", "args_1"], ["--padding-mask", 1]):
        results = keel_json(*command, *flags)
        assert (results["outputs"][0]["max_abs"], results["outputs"][0]["count"]) == (1.5, 28)
        assert results["top_class_agreement"] == 0.75
    results = keel_json(*command, "--padding-mask", "none")
    assert (results["outputs"][0]["max_abs"], results["top_class_agreement"]) == (1000, 0.5)


def test_tokens_without_labels_have_nothing_to_score_against(
    run_keel, keel_json, command, tmp_path
):
    assert "nothing to score against" in run_keel(*command, tmp_path / "data").stdout
    results = keel_json(*command, tmp_path / "data")
    assert results["nothing_to_score"] and results["token_accuracy"] is None
