"""Turn texts into vectors, and keep the result on disk."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jobs.errors import UserError
from jobs.progress import Progress
from modeling.core.config import OFFLINE_ENCODER
from modeling.core.data.tensorfile import read_arrays, write_arrays
from modeling.core.data.texts import Texts
from modeling.core.data.words import commonest_words, count_words
from urcw.core.text import readable

MAX_FIT_TEXTS = 30_000
MAX_VOCABULARY = 30_000


def encode(
    parts: Sequence[Texts],
    fit_on: Sequence[Texts],
    encoder: str,
    dimensions: int,
    cache: Path | None,
    progress: Progress,
    device: str = "auto",
) -> np.ndarray:
    """A half-precision vector for each text of `parts`, end to end.

    An encoder that needs fitting sees only a sample of `fit_on`.
    """
    # A GPU's vectors differ from a CPU's in their last digits. The offline encoder uses no GPU.
    device = "cpu" if encoder == OFFLINE_ENCODER else device
    *starts, total = np.cumsum([0, *map(len, parts)]).tolist()
    digest = hashlib.sha256(json.dumps([encoder, dimensions, device, total]).encode())
    for part in (*parts, *fit_on):
        digest.update(part.digests.tobytes())
    path = cache / f"{digest.hexdigest()}.safetensors" if cache else None
    if path and path.exists():
        return read_arrays(path)[0]["vectors"]
    progress(0, total, "Preparing the text encoder")
    if encoder == OFFLINE_ENCODER:
        model: _Offline | _Pretrained = _Offline(_sample(fit_on), dimensions)
    else:
        model = _Pretrained(encoder, device)
    vectors, done = None, 0
    for part, start in zip(parts, starts, strict=True):
        for places, texts in part.chunks():
            progress(done, total, "Encoding reviews")
            encoded = model.encode(list(map(readable, texts)))
            if vectors is None:
                vectors = np.zeros((total, encoded.shape[1]), np.float16)
            vectors[start + places] = encoded
            done += len(texts)
    assert vectors is not None
    if path:
        write_arrays(path, {"vectors": vectors}, {"encoder": encoder})
    return vectors


def _sample(parts: Sequence[Texts]) -> list[str]:
    chosen = np.random.default_rng(0).permutation(sum(map(len, parts)))[:MAX_FIT_TEXTS]
    texts = np.empty(len(chosen), object)
    for part in parts:
        inside = (chosen >= 0) & (chosen < len(part))
        texts[inside] = part.take(chosen[inside]).to_list()
        chosen = chosen - len(part)
    return list(map(readable, texts))


class _Offline:
    """TF-IDF with truncated SVD: needs no download."""

    def __init__(self, texts: list[str], dimensions: int) -> None:
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfTransformer
        from sklearn.utils.extmath import randomized_svd

        self.words = commonest_words(texts, MAX_VOCABULARY, without=ENGLISH_STOP_WORDS)
        if not len(self.words):
            raise UserError(
                "The reviews hold no words to build item vectors from. Import the dataset "
                "with item vectors, or without its review column."
            )
        self.tfidf = TfidfTransformer(sublinear_tf=True)
        weights = self.tfidf.fit_transform(count_words(texts, self.words))
        self.axes = randomized_svd(weights, dimensions, n_iter=4, random_state=0)[2].T.copy()

    def encode(self, texts: list[str]) -> np.ndarray:
        return self.tfidf.transform(count_words(texts, self.words), copy=False) @ self.axes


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
