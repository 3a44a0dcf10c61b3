"""--skip-padding, and what the program says of padding."""

import numpy as np

from support.text_encoders import Encoder, right_padded


def write(folder, encoder):
    (folder / "model.tflite").write_bytes(encoder.content)
    ids, mask = encoder.inputs(right_padded(11))
    np.savez(folder / "inputs.npz", ids=ids, mask=mask)
    return folder / "model.tflite", "--input", folder / "inputs.npz"


def test_padded_rows_become_zeros(run_keel, tmp_path):
    model = write(tmp_path, Encoder())
    outputs = []
    for flags in ([], ["--skip-padding", "mask"], ["--skip-padding", "1"]):
        done = run_keel("run", *model, *flags, "--output-dir", tmp_path / "outputs")
        assert "padding" not in done.stderr
        (path,) = (tmp_path / "outputs").glob("*.npy")
        outputs.append(np.load(path))
    assert outputs[0].all()
    for skipped in outputs[1:]:
        np.testing.assert_allclose(skipped[:, :11], outputs[0][:, :11], atol=1e-4)
        assert not skipped[:, 11:].any()


def test_an_obstacle_is_named(run_keel, tmp_path):
    model = write(tmp_path, Encoder(head="unmasked_mean"))
    done = run_keel("run", *model, "--skip-padding", "mask")
    assert "padding is not skipped: operator" in done.stderr
    assert "(MEAN" in done.stderr
    assert "(MEAN" in run_keel("inspect", model[0], "--summary").stdout


def test_inspect_tells_what_the_option_would_do(run_keel, keel_json, tmp_path):
    model, *_ = write(tmp_path, Encoder())
    assert "--skip-padding 1" in run_keel("inspect", model, "--summary").stdout
    assert keel_json("inspect", model)["padding"]["state"] == "needs_option"
    assert keel_json("inspect", model, "--skip-padding", 1)["padding"]["state"] == "skipped"
