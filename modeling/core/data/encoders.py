"""Turn texts into vectors, and keep the result on disk."""

import hashlib
import json
from pathlib import Path

import numpy as np

from jobs.errors import UserError
from jobs.progress import Progress
from modeling.core.config import OFFLINE_ENCODER
from modeling.core.data.tensorfile import read_arrays, write_arrays
from urcw.core.text import readable

MAX_FIT_TEXTS = 30_000
MAX_VOCABULARY = 30_000
CHUNK_TEXTS = 2048


def encode(
    texts: list[str],
    fit_on: np.ndarray,
    encoder: str,
    dimensions: int,
    cache: Path | None,
    progress: Progress,
    device: str = "auto",
) -> np.ndarray:
    """One vector per text. An encoder that needs fitting sees only the texts at `fit_on`."""
    texts = list(map(readable, texts))
    # A GPU's vectors differ from a CPU's in their last digits. The offline encoder uses no GPU.
    device = "cpu" if encoder == OFFLINE_ENCODER else device
    digest = hashlib.sha256(json.dumps([encoder, dimensions, device, fit_on.tolist()]).encode())
    for text in texts:
        digest.update(hashlib.sha256(text.encode()).digest())
    path = cache / f"{digest.hexdigest()}.safetensors" if cache else None
    if path and path.exists():
        return read_arrays(path)[0]["vectors"].astype(np.float32)
    progress(0, len(texts), "Preparing the text encoder")
    if encoder == OFFLINE_ENCODER:
        sample = np.random.default_rng(0).permutation(fit_on)[:MAX_FIT_TEXTS]
        model: _Offline | _Pretrained = _Offline([texts[index] for index in sample], dimensions)
    else:
        model = _Pretrained(encoder, device)
    chunks = []
    for start in range(0, len(texts), CHUNK_TEXTS):
        progress(start, len(texts), "Encoding reviews")
        # Half precision halves the cache. Rounding here too makes cached and fresh runs agree.
        chunks.append(model.encode(texts[start : start + CHUNK_TEXTS]).astype(np.float16))
    vectors = np.concatenate(chunks)
    if path:
        write_arrays(path, {"vectors": vectors}, {"encoder": encoder})
    return vectors.astype(np.float32)


class _Offline:
    """TF-IDF with truncated SVD: needs no download."""

    def __init__(self, texts: list[str], dimensions: int) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.utils.extmath import randomized_svd

        self.words = TfidfVectorizer(
            max_features=MAX_VOCABULARY, stop_words="english", sublinear_tf=True, dtype=np.float32
        )
        try:
            weights = self.words.fit_transform(texts)
        except ValueError as error:
            raise UserError(
                "The reviews hold no words to build item vectors from. Import the dataset "
                "with item vectors, or without its review column."
            ) from error
        self.axes = randomized_svd(weights, dimensions, n_iter=4, random_state=0)[2].T.copy()

    def encode(self, texts: list[str]) -> np.ndarray:
        return self.words.transform(texts) @ self.axes


class _Pretrained:
    """A sentence-transformers model, by name or folder."""

    def __init__(self, name: str, device: str) -> None:
        try:
            from sentence_transformers import SentenceTransformer

            self.model = SentenceTransformer(name, device=None if device == "auto" else device)
        except ImportError as error:
            raise UserError(
                f"The encoder {name!r} needs sentence-transformers. Install SerenLab's "
                f"'embeddings' extra, or use {OFFLINE_ENCODER!r}."
            ) from error
        except OSError as error:
            raise UserError(f"Cannot load the encoder {name!r}: {error}") from error

    def encode(self, texts: list[str]) -> np.ndarray:
        return self.model.encode(texts, normalize_embeddings=True, show_progress_bar=False)
