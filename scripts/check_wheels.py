"""Install each wheel alone, outside the checkout, and run its README's example. An undeclared dependency fails."""

import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from build_release import ROOT, distributions

WITHOUT_TORCH = {"raddata", "radxai-core", "readerstudy", "reportconcepts"}


def check(name: str, folder: Path, wheels: Path) -> None:
    """The packages run their first Python example. The apps run the main job at its smallest."""
    with tempfile.TemporaryDirectory() as place:

        def run(*command: str | Path) -> None:
            subprocess.run(command, cwd=place, check=True, stdout=subprocess.DEVNULL)

        run("uv", "venv", "--quiet", "--python", sys.executable)
        settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["uv"]
        # A constraint adds no package. These keep the workspace's versions, and our names away from a registry.
        ours = [f"{wheel.name.split('-')[0]} @ {wheel.as_uri()}" for wheel in wheels.glob("*.whl")]
        (constraints := Path(place, "constraints.txt")).write_text(
            "\n".join(ours + settings["constraint-dependencies"])
        )
        python = Path(place, ".venv/bin/python")
        run(
            "uv",
            "pip",
            "install",
            "--quiet",
            "-p",
            python,
            "-c",
            constraints,
            "--exclude-newer",
            settings["exclude-newer"],
            name,
        )
        if name in WITHOUT_TORCH and list(Path(place).glob(".venv/lib/*/site-packages/torch")):
            sys.exit(f"{name} installs torch.")
        if folder == ROOT:
            run(python.with_name("radxai"), "reproduce", "clinicxai", "--config", ROOT / "tests/clinicxai_tiny.toml")
        else:
            run(python, "-c", re.findall(r"```python\n(.*?)```", (folder / "README.md").read_text("utf-8"), re.S)[0])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as built:
        subprocess.run(["uv", "build", "--quiet", "--all-packages", "--wheel", "-o", built], cwd=ROOT, check=True)
        for name, (folder, _) in distributions().items():
            if name in sys.argv[1:] or not sys.argv[1:]:
                print(f"Installing {name} alone", flush=True)
                check(name, folder, Path(built))
