"""Packages the crates, and builds the README's program and `dsh` from those files alone.

With --full, cargo also verifies each package, and `dsh` is installed as a release build.
"""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import readme_program
from readme_program import CHECKOUT

# Rust and a C compiler. No build may find anything else, such as cmake, perl or protoc.
PROGRAMS = ["cargo", "rustc", "cc", "ar", "as", "ld"]


def only_the_compilers(folder: Path) -> str:
    folder.mkdir()
    for name in PROGRAMS:
        found = shutil.which(name)
        assert found, f"{name} is not on PATH"
        (folder / name).symlink_to(found)
    return str(folder)


def unpack(packages: Path, scratch: Path) -> dict[str, Path]:
    """Puts the packages in the registry's place for every crate below `scratch`."""
    folders = {}
    for package in packages.glob("*.crate"):
        with tarfile.open(package) as archive:
            archive.extractall(scratch / "crates")
        folder = folders[package.stem.rpartition("-")[0]] = scratch / "crates" / package.stem
        for name in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"]:
            assert (folder / name).stat().st_size > 1000, f"{package.name} lacks {name}"
    libraries = [f'{name} = {{ path = "{path}" }}' for name, path in folders.items()]
    (scratch / ".cargo").mkdir()
    patches = [line for line in libraries if not line.startswith("dsh-cli ")]
    (scratch / ".cargo/config.toml").write_text("\n".join(["[patch.crates-io]", *patches]))
    return folders


def main() -> None:
    is_full, path = sys.argv[1:] == ["--full"], os.environ["PATH"]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["PATH"] = only_the_compilers(scratch / "bin")
        # A folder of its own, so that all C code is compiled here too.
        os.environ["CARGO_TARGET_DIR"] = str(scratch / "target")
        os.environ["CARGO_PROFILE_DEV_DEBUG"] = "false"

        package = ["cargo", "package", "--workspace", "--exclude=dsh-examples", "--locked"]
        subprocess.run(package + ([] if is_full else ["--no-verify"]), cwd=CHECKOUT, check=True)
        crates = unpack(scratch / "target/package", scratch)
        cli = crates["dsh-cli"]
        readme_program.check(f'"{cli.name.rpartition("-")[2]}"', inside=scratch)

        # The lock file names the registry's dsh crates. This swaps them and keeps the rest.
        subprocess.run(["cargo", "fetch"], cwd=cli, check=True)
        install = ["cargo", "install", "--locked", "--path=.", f"--root={scratch / 'installed'}"]
        subprocess.run(install + ([] if is_full else ["--debug"]), cwd=cli, check=True)
        os.environ["PATH"] = path
        task = [sys.executable, str(CHECKOUT / ".ci/coding_task.py")]
        subprocess.run([*task, str(scratch / "installed/bin/dsh")], check=True)
    print(f"{len(crates)} packages give the README's program and a working dsh.")


if __name__ == "__main__":
    main()
