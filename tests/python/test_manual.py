import re

from support import graphs
from support.corpus import ROOT


def test_the_examples_run(tmp_path, monkeypatch, capsys):
    (tmp_path / "model.tflite").write_bytes(graphs.make("gpu_refused")[0])
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs" / "python.md").read_text(), {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert (names["result"] == names["runner"].output(0)).all()
    assert len(capsys.readouterr().out.splitlines()) == 5
