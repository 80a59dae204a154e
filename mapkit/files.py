"""Atomic writing: a reader sees the old file or the new one, never a part."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mapkit.errors import WriteError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a draft path; when the block ends well, move the draft and its sidecars into place."""
    target = Path(path).expanduser().resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".mapkit-") as folder:
            yield Path(folder, target.name)
            drafts = list(Path(folder).iterdir())
            for draft in drafts:
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())
            for draft in drafts:
                draft.replace(target.with_name(draft.name))
    except OSError as error:
        raise WriteError(f"Cannot write {path}: {error.strerror or error}. Choose another path.") from error
