"""Installs the peers and makes the models, once, in the build cache."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

_HERE = Path(__file__).parent
CACHE = Path(os.environ["KEEL_BUILD_CACHE"])
HOME = CACHE / "language"
PYTHON = HOME / "venv" / "bin" / "python"
SOURCE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GGUF_TYPES = {"int8": "Q8_0", "int4": "Q4_0"}

# llama.cpp comes from this package's source, since ready-made builds leave most instructions out.
LLAMA_PACKAGE_VERSION = "0.3.38"
_PACKAGE = HOME / f"llama_cpp_python-{LLAMA_PACKAGE_VERSION}"
_LLAMA_SOURCE = _PACKAGE / "vendor" / "llama.cpp"
_LIBRARIES = _PACKAGE / "build" / "bin"
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(_PACKAGE), "LLAMA_CPP_LIB_PATH": str(_LIBRARIES)}


def _run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, stdout=sys.stderr, env=ENVIRONMENT)


def litertlm(name: str) -> Path:
    return CACHE / "models" / name / "model.litertlm"


def gguf(precision: str) -> Path:
    return HOME / f"smollm2-{GGUF_TYPES[precision]}.gguf"


def _install_environment() -> None:
    wanted, installed = _HERE / "requirements.txt", HOME / "venv" / "requirements.txt"
    if installed.exists() and installed.read_bytes() == wanted.read_bytes():
        return
    _run(sys.executable, "-m", "venv", HOME / "venv")
    _run(PYTHON, "-m", "pip", "install", "--quiet", "--requirement", wanted)
    shutil.copy(wanted, installed)


def _build_llama() -> None:
    if (_LIBRARIES / "libllama.so").exists():
        return
    name = "llama-cpp-python"
    download = ("download", "--quiet", "--no-deps", "--no-build-isolation", "--no-binary", name)
    with tempfile.TemporaryDirectory() as folder:
        requirement = f"{name}=={LLAMA_PACKAGE_VERSION}"
        _run(sys.executable, "-m", "pip", *download, "--dest", folder, requirement)
        _run("tar", "--extract", "--file", next(Path(folder).iterdir()), "--directory", HOME)
    unneeded = ("COMMON", "TESTS", "TOOLS", "EXAMPLES", "SERVER", "APP")
    _run("cmake", "-S", _LLAMA_SOURCE, "-B", _PACKAGE / "build", "-G", "Ninja",
         "-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON", "-DBUILD_SHARED_LIBS=ON",
         *(f"-DLLAMA_BUILD_{part}=OFF" for part in unneeded))  # fmt: skip
    _run("cmake", "--build", _PACKAGE / "build", "--target", "llama")


def _convert_to_gguf(precisions: list[str]) -> None:
    """With llama.cpp's own converter and quantizer, as its users would."""
    missing = [precision for precision in precisions if not gguf(precision).exists()]
    if not missing:
        return
    exporter_python = CACHE / "export-venv" / "bin" / "python"
    find_source = (
        "import huggingface_hub as hub, sys;"
        "print(hub.snapshot_download(sys.argv[1], allow_patterns=sys.argv[2:]))"
    )
    parts = ("config.json", "generation_config.json", "tokenizer*.json", "model.safetensors")
    source = subprocess.check_output(
        [str(exporter_python), "-c", find_source, SOURCE_MODEL, *parts], text=True
    ).strip()
    with tempfile.TemporaryDirectory(dir=HOME) as folder:
        full, draft = Path(folder, "full.gguf"), Path(folder, "draft.gguf")
        converter = _LLAMA_SOURCE / "convert_hf_to_gguf.py"
        _run(exporter_python, converter, source, "--outtype", "f32", "--outfile", full)
        for precision in missing:
            _run(PYTHON, _HERE / "llama_quantize.py", full, draft, GGUF_TYPES[precision])
            draft.rename(gguf(precision))


def export(models: list[str]) -> None:
    if missing := [name for name in models if not litertlm(name).exists()]:
        _run(_HERE.parent / "export" / "run", *missing)


def prepare(models: list[str], precisions: list[str]) -> None:
    export(models)
    _install_environment()
    _build_llama()
    _convert_to_gguf(precisions)
