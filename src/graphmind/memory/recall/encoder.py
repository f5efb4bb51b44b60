"""Sentences as unit vectors, from an ONNX embedding model on this machine's CPU."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

_MOST_TOKENS = 256
_MOST_CHARS = 4000


class Encoder:
    def __init__(self, model: str) -> None:
        """`model` is a folder or a name on Hugging Face. Raises whatever the libraries raise."""
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Padding, Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()
        weights = _model_file(model, "onnx/model.onnx")
        status = weights.stat()
        self.identity = f"{model} {status.st_size} {status.st_mtime_ns}"
        tokenizer = Tokenizer.from_file(_model_file(model, "tokenizer.json"))
        tokenizer.truncation, tokenizer.padding = Truncation(_MOST_TOKENS), Padding()
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        # Idle threads would otherwise spin, and slow down the agent that shares this machine.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])

    def encode(self, texts: list[str]) -> Vectors:
        encodings = self._tokenizer.encode_batch([text[:_MOST_CHARS] for text in texts])
        ids = np.array([encoding.ids for encoding in encodings], np.int64)
        mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(None, {wanted.name: inputs[wanted.name] for wanted in self._session.get_inputs()})[0]
        # Most models give a vector for each token, whose mean stands for the sentence.
        vectors: Vectors = (output if output.ndim == 2 else (output * mask[..., None]).sum(axis=1)).astype(np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors


def _model_file(model: str, name: str) -> Path:
    folder = Path(model).expanduser()
    if folder.is_dir() or folder.is_absolute() or model.startswith("."):
        return folder / name if (folder / name).exists() else folder / Path(name).name
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # Once the model is here, the network is left alone.
    cached = try_to_load_from_cache(model, name)
    return Path(cached if isinstance(cached, str) else hf_hub_download(model, name))
