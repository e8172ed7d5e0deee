"""Texts to vectors, by a sentence-transformers model that runs no code from its own files."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes.wording import quoted

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

# Earlier versions import Python files from a local folder whatever `trust_remote_code` says.
_FIRST_SAFE_VERSION = 6
# Saved models hold the embedding of this sentence, so it must never change.
_PROBE = "Only 3 of the parcels arrived on time, and the customer was not pleased."
_PROBE_TOLERANCE = 0.02  # between unit vectors; other hardware or half precision moves them less


@dataclass(frozen=True)
class Text:
    """Features made by embedding a column of the votes' table with sentence-transformers.

    Attributes:
        column: The column of text.
        model: The name of a model on the Hugging Face hub, or a folder that holds one.
        revision: A commit of the model on the hub. By default it is the latest, and a saved model
            keeps using that one.
    """

    column: str
    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    revision: str | None = None


@dataclass(frozen=True, eq=False)
class Embedder:
    """The model that `text` names, which is loaded when it is first needed."""

    text: Text

    def __reduce__(self) -> tuple[type["Embedder"], tuple[Text]]:
        return Embedder, (self.text,)  # a worker loads the weights itself

    @cached_property
    def _model(self) -> "SentenceTransformer":
        try:
            import sentence_transformers
        except ImportError as error:
            raise InputError(
                "Embedding text needs sentence-transformers. Install adjudge with its extra 'text'."
            ) from error
        version = getattr(sentence_transformers, "__version__", None)
        if version is not None and int(version.partition(".")[0]) < _FIRST_SAFE_VERSION:
            raise InputError(
                f"sentence-transformers {version} can run code that comes with a model. Upgrade "
                f"it to version {_FIRST_SAFE_VERSION} or later."
            )
        try:
            return sentence_transformers.SentenceTransformer(
                os.fspath(self.text.model), revision=self.text.revision, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"The embedding model {quoted(self.text.model)} could not be loaded ({cause}). "
                "Check its name and the connection, or give a folder."
            ) from error

    @property
    def is_folder(self) -> bool:
        return Path(self.text.model).is_dir()

    def pinned(self) -> Text:
        """`text` with the commit that was loaded, where the hub says which that is."""
        card = getattr(self._model, "model_card_data", None)
        commit = None if card is None or self.is_folder else card.base_model_revision
        return replace(
            self.text, model=os.fspath(self.text.model), revision=commit or self.text.revision
        )

    def encode(self, texts: list[str]) -> NDArray[np.float32]:
        """Texts × dimensions, in rows of length one."""
        return np.asarray(self._model.encode(texts, normalize_embeddings=True), dtype=np.float32)

    def fingerprint(self) -> NDArray[np.float32]:
        """The embedding of a fixed sentence, which changes with the weights or the pooling."""
        return self.encode([_PROBE])[0]

    def check_fingerprint(self, expected: NDArray[np.float32]) -> None:
        found = self.fingerprint()
        if found.shape != expected.shape or np.linalg.norm(found - expected) > _PROBE_TOLERANCE:
            raise InputError(
                f"The embedding model {quoted(self.text.model)} gives other vectors than the one "
                "that this model was fitted with. Name that one in `text_model`, or fit again."
            )

    def count_truncated(self, texts: list[str]) -> int:
        """How many texts have more tokens than the model reads."""
        limit = getattr(self._model, "max_seq_length", None) or np.inf
        # A token takes at least one byte, and a few special ones are added.
        long = list(
            compress(texts, (len(text.encode(errors="replace")) + 8 > limit for text in texts))
        )
        batches = (long[start : start + 1000] for start in range(0, len(long), 1000))
        tokens = (self._model.tokenizer(batch, verbose=False)["input_ids"] for batch in batches)
        return sum(len(ids) > limit for batch in tokens for ids in batch)
