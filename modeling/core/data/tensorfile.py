"""Named arrays with a JSON header in one safetensors file, which can hold no code."""

import json
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from jobs.errors import UserError

FORMAT_VERSION = 1


def write_arrays(path: Path, arrays: dict[str, np.ndarray], header: dict[str, Any]) -> None:
    """Write so that `path` is whole or absent, whenever the process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid4().hex}.partial")
    metadata = {"format_version": str(FORMAT_VERSION), "serenlab": json.dumps(header)}
    save_file(
        {name: np.asarray(each, order="C") for name, each in arrays.items()}, partial, metadata
    )
    partial.replace(path)


def read_arrays(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if "serenlab" not in metadata:
                raise UserError(f"{path.name} was not written by SerenLab.")
            if int(metadata["format_version"]) > FORMAT_VERSION:
                raise UserError(
                    f"{path.name} has format version {metadata['format_version']}, and this "
                    f"SerenLab reads up to {FORMAT_VERSION}. Upgrade SerenLab to open it."
                )
            return file.get_tensors(), json.loads(metadata["serenlab"])
    except (OSError, SafetensorError) as error:
        raise UserError(f"Cannot read {path}: {error}") from error
