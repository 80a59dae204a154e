"""Write the tutorial notebooks out for a user."""

from pathlib import Path

from mapkit.files import replacing

_HERE = Path(__file__).parent


def write_tutorials(folder: Path) -> int:
    """Copy the notebooks that the folder lacks. Returns how many those were."""
    # A wheel carries them inside the package; a checkout keeps them beside it.
    notebooks = sorted([*_HERE.glob("notebooks/*.ipynb")] or _HERE.parent.glob("notebooks/*.ipynb"))
    missing = [notebook for notebook in notebooks if not (folder / notebook.name).exists()]
    for notebook in missing:
        with replacing(folder / notebook.name) as draft:
            draft.write_bytes(notebook.read_bytes())
    return len(missing)
