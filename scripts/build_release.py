"""Build the one distribution that a tag such as `reportconcepts-v0.2.0` names, into dist/."""

import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def distributions() -> dict[str, tuple[Path, str]]:
    """Each distribution's folder and version, by name."""
    files = [*sorted(ROOT.glob("packages/*/pyproject.toml")), ROOT / "pyproject.toml"]
    projects = {file.parent: tomllib.loads(file.read_text(encoding="utf-8"))["project"] for file in files}
    return {project["name"]: (folder, project["version"]) for folder, project in projects.items()}


def tagged_distribution(tag: str) -> str:
    """The tag's distribution, once its version and changelog are known to agree with the tag."""
    name, _, tagged = tag.rpartition("-v")
    if name not in (known := distributions()):
        sys.exit(f"{tag}: a tag is NAME-vVERSION, where NAME is one of {', '.join(known)}.")
    folder, version = known[name]
    if tagged != version:
        sys.exit(f"{tag}: {name}'s pyproject.toml has version {version}.")
    if f"## {version}" not in (folder / "CHANGELOG.md").read_text(encoding="utf-8").splitlines():
        sys.exit(f"{tag}: {name}'s CHANGELOG.md has no heading '## {version}'.")
    return name


if __name__ == "__main__":
    subprocess.run(["uv", "build", "--package", tagged_distribution(sys.argv[1]), "--no-sources"], cwd=ROOT, check=True)
