"""Runs notebooks on the kernel of $JOSTLE, and saves each with its output if no cell failed."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

ROOT = Path(__file__).resolve().parent.parent


@contextmanager
def registered_kernel() -> Iterator[None]:
    """Shows Jupyter this build's kernel, and leaves the user's own alone."""
    with tempfile.TemporaryDirectory() as prefix:
        command = [os.environ["JOSTLE"], "kernel", "install", "--prefix", prefix]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        os.environ["JUPYTER_PATH"] = f"{prefix}/share/jupyter"
        yield


def run(notebook: Any) -> None:
    """Runs in an empty copy of the folder, where there is no earlier run to resume."""
    with tempfile.TemporaryDirectory() as root:
        folder = Path(root, "notebooks")
        folder.mkdir()
        Path(root, "scripts").symlink_to(ROOT / "scripts")
        for helper in (ROOT / "notebooks").glob("*.lua"):
            (folder / helper.name).symlink_to(helper)
        client = NotebookClient(notebook, record_timing=False, coalesce_streams=True)
        client.execute(cwd=folder)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            # A progress bar that has ended leaves an empty display.
            cell.outputs = [output for output in cell.outputs if output.get("data") != {}]


def main(paths: list[str]) -> None:
    with registered_kernel():
        for path in paths:
            started, notebook = time.monotonic(), nbformat.read(path, as_version=4)
            try:
                run(notebook)
            except CellExecutionError as error:
                sys.exit(f"{path}: {error}")
            nbformat.write(notebook, path)
            print(f"{path}: {time.monotonic() - started:.0f} s", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
