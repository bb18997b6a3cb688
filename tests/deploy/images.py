"""Stand-ins for the official `nats` and `python` images, so that no test needs a container registry.

They are unpacked from this system's own packages, once for what goes into them. Without apt, the official ones serve.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run(*command, timeout=900, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done.stdout


def nats_image():
    """Like `nats:alpine`, it has the server, a shell and wget."""

    def finish(root):
        busybox = root / "usr/bin/busybox"
        for program in ("sh", "wget"):
            busybox.with_name(program).symlink_to("busybox")

    settings = ["ENV PATH=/usr/sbin:/usr/bin:/bin", 'ENTRYPOINT ["nats-server"]']
    return _image("nats:alpine", ["nats-server", "busybox-static"], finish, settings)


def python_image():
    """Like `python:slim`, but its pip installs from wheels that the image carries."""
    project, constraints = tomllib.loads((ROOT / "pyproject.toml").read_text()), ROOT / "constraints.txt"
    wanted = [*project["project"]["dependencies"], *project["build-system"]["requires"]]

    def finish(root):
        version, wheels = (root / "usr/bin/python3").resolve().name.removeprefix("python"), root / "wheels"
        pip, pinned = [sys.executable, "-m", "pip"], ["--constraint", constraints]
        run(*pip, "wheel", *pinned, "--no-deps", "--wheel-dir", wheels, "nkeys")  # it is published only as source
        for_the_image = ["--python-version", version, "--only-binary=:all:", "--find-links", wheels]
        run(*pip, "download", *pinned, *for_the_image, "--dest", wheels, *wanted)

    packages = ["python3-venv", "python-is-python3", "dash", "coreutils", "libstdc++6"]
    settings = ["ENV PATH=/usr/bin:/bin PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels"]
    return _image("python:3.11-slim", packages, finish, settings, f"{wanted}{constraints.read_text()}")


def _image(official, packages, finish, settings, contents=""):
    if not shutil.which("apt-get"):
        return official
    key = hashlib.sha256(f"{packages}{settings}{contents}".encode()).hexdigest()[:12]
    tag = f"perilune-test-{official.partition(':')[0]}:{key}"
    if not run("docker", "images", "--quiet", tag):
        with tempfile.TemporaryDirectory() as folder:
            finish(root := _unpacked(packages, Path(folder)))
            changes = [part for setting in settings for part in ("--change", setting)]
            with subprocess.Popen(["tar", "-C", root, "--owner=0", "-c", "."], stdout=subprocess.PIPE) as tar:
                run("docker", "import", *changes, "-", tag, stdin=tar.stdout)
    return tag


def _unpacked(packages, folder):
    """With all that they depend on. Nothing is configured, which needs no root and is ten times faster."""
    root, apt = folder / "root", ["apt-get", "-qq", "-o", f"Dir::Cache={folder}", "-o", "Debug::NoLocking=1"]
    apt += ["-o", f"Dir::State::status={os.devnull}"]
    (folder / "archives/partial").mkdir(parents=True)
    run(*apt, "install", "--download-only", "--no-install-recommends", *packages)
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    for package in folder.glob("archives/*.deb"):
        with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE) as files:
            run("tar", "-C", root, "-x", "--keep-directory-symlink", "--exclude=./usr/share/[dlm]*", stdin=files.stdout)
    (root / "tmp").mkdir(exist_ok=True)
    (root / "tmp").chmod(0o1777)
    return root
