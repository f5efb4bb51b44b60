"""The embedding model: where its files are, downloading them, and turning a sentence into a vector.

A hook asks whether there is a model before it loads one, so the large libraries are imported where they are used.
"""

import os
import re
import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from graphmind import installation, settings
from graphmind.errors import StoreError
from graphmind.text.wording import one_line

if TYPE_CHECKING:
    from numpy import float32
    from numpy.typing import NDArray

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"

_QUANTIZED, _FULL_SIZE, _TOKENIZER = "onnx/model_quantized.onnx", "onnx/model.onnx", "tokenizer.json"
_MOST_TOKENS = 256
_MOST_CHARS = 4000
# The share of a text's letters that stand in common English words, below which it counts as another language.
_ENGLISH = 0.45
_DOWNLOAD = """
import sys
from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
model, revision, cache, *names = sys.argv[1:]
try:
    # With no network this fails at once, where a download would keep trying for half a minute.
    get_hf_file_metadata(hf_hub_url(model, names[-1], revision=revision))
    for name in names:
        hf_hub_download(model, name, revision=revision, cache_dir=cache)
except Exception as error:
    print(error)
    sys.exit(1)
"""


class ModelError(StoreError):
    """Why recall cannot go by meaning, and what to do about it."""


class ModelFiles(NamedTuple):
    weights: Path
    tokenizer: Path

    @property
    def identity(self) -> str:
        """Differs whenever the vectors may."""
        status = self.weights.stat()
        return f"{self.weights.name} {status.st_size} {status.st_mtime_ns}"


def enabled() -> bool:
    return settings.switch("GRAPHMIND_SEMANTIC", default=True)


def may_download() -> bool:
    """Whether the user asked for recall by meaning in so many words, which lets a question fetch the model."""
    return settings.switch("GRAPHMIND_SEMANTIC", default=False)


def model_name() -> str:
    """Returns a folder, or a name on Hugging Face."""
    return os.getenv("GRAPHMIND_SEMANTIC_MODEL") or DEFAULT_MODEL


def described() -> str:
    return f"the model {model_name()}" + (" (23 MB)" if model_name() == DEFAULT_MODEL else "")


def download_command() -> str:
    return "Memory().prepare()" if installation.is_slim() else "graphmind memory prepare"


def find_model() -> ModelFiles | None:
    """Returns the model's files, or None if they have yet to be downloaded. It never uses the network."""
    if not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
        raise ModelError(f"recall by meaning is not installed. Run: {installation.install_command('semantic')}")
    name = model_name()
    folder = Path(os.path.expanduser(name))  # noqa: PTH111 (`Path.expanduser` raises for an unknown user)
    if folder.is_dir() or folder.is_absolute() or name.startswith((".", "~")):
        if files := _files_in(folder):
            return files
        raise ModelError(f"the embedding model {name} is not a folder with model.onnx and {_TOKENIZER}.")
    stored = hub_cache() / f"models--{name.replace('/', '--')}"
    if name == DEFAULT_MODEL:
        return _files_in(stored / "snapshots" / DEFAULT_REVISION, [_QUANTIZED, _FULL_SIZE])
    main = stored / "refs" / "main"
    return _files_in(stored / "snapshots" / main.read_text("ascii")) if main.is_file() else None


def model_in_use() -> ModelFiles | None:
    """Returns the model's files, if recall by meaning is on and has all that it needs."""
    with suppress(ModelError):
        return find_model() if enabled() else None
    return None


def _files_in(folder: Path, names: list[str] | None = None) -> ModelFiles | None:
    candidates = (folder / name for name in names or [_FULL_SIZE, "model.onnx", _QUANTIZED, "model_quantized.onnx"])
    weights = next(filter(os.path.isfile, candidates), None)
    return ModelFiles(weights, folder / _TOKENIZER) if weights and (folder / _TOKENIZER).is_file() else None


def hub_cache() -> Path:
    """Returns Hugging Face's cache. Its library would fix this and other settings for the process when imported."""
    home = os.getenv("HF_HOME") or f"{os.getenv('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    return Path(os.path.expandvars(os.getenv("HF_HUB_CACHE") or f"{home}/hub")).expanduser()


def download_model(show_progress: bool = False) -> ModelFiles:
    """Downloads in a child process, because only environment variables turn off the library's telemetry."""
    import subprocess

    name = model_name()
    revision, weights = (DEFAULT_REVISION, _QUANTIZED) if name == DEFAULT_MODEL else ("main", _FULL_SIZE)
    done = subprocess.run(
        # Without -P, a module in the current folder could stand in for the library.
        [sys.executable, "-P", "-c", _DOWNLOAD, name, revision, str(hub_cache()), _TOKENIZER, weights],
        env={**os.environ, "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_VERBOSITY": "error"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=None if show_progress else subprocess.DEVNULL,
        errors="replace",
    )
    if done.returncode or not (files := find_model()):
        cause = one_line(done.stdout)[:300].rstrip(".") or f"exit status {done.returncode}"
        raise ModelError(f"the embedding model {name} could not be downloaded ({cause}).")
    return files


def unusable(error: Exception) -> str:
    return f"the embedding model {model_name()} cannot be used ({' '.join(str(error).split())[:300]})."


class Encoder:
    def __init__(self, files: ModelFiles) -> None:
        """Raises whatever the libraries raise."""
        from tokenizers import Tokenizer, Truncation

        onnxruntime = _onnxruntime()
        tokenizer = Tokenizer.from_file(files.tokenizer)
        tokenizer.truncation, tokenizer.padding = Truncation(_MOST_TOKENS), None
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        # The other cores are for the agent that shares this machine.
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(files.weights, options, providers=["CPUExecutionProvider"])
        self._only_english = model_name() == DEFAULT_MODEL
        self._wanted = [each.name for each in self._session.get_inputs()]

    def understands(self, text: str) -> bool:
        """The default model knows only English, and finds any two sentences of another language alike."""
        words = re.findall(r"[^\W\d_][^\W_]*", text[:_MOST_CHARS])
        if not (words and self._only_english):
            return bool(words)
        english = (word for word in words if word.isascii() and self._tokenizer.token_to_id(word.lower()) is not None)
        return sum(map(len, english)) >= _ENGLISH * sum(map(len, words))

    def encode(self, text: str) -> "NDArray[float32]":
        """Returns a unit vector. In a batch, a quantized model's vectors would depend on each other."""
        import numpy as np

        ids = np.array([self._tokenizer.encode(text[:_MOST_CHARS]).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(None, {name: inputs[name] for name in self._wanted})[0][0]
        # Most models give a vector for each token, whose mean stands for the sentence.
        vector: NDArray[float32] = (output if output.ndim == 1 else output.mean(axis=0)).astype(np.float32)
        vector /= np.linalg.norm(vector)
        return vector


def _onnxruntime() -> ModuleType:
    """Imports it without telemetry, which only a variable stops. That is read during the import, and then unset."""
    switch = "ORT_DISABLE_TELEMETRY"
    ours = "onnxruntime" not in sys.modules and switch not in os.environ
    if ours:
        os.environ[switch] = "1"
    try:
        return import_module("onnxruntime")
    finally:
        if ours:
            os.environ.pop(switch, None)
