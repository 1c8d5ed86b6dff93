"""Fetching packages of any Debian release and architecture, without touching this system's apt."""

import shutil
from concurrent.futures import ThreadPoolExecutor

from .cache import call, tool

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
DOCUMENTS = ["./usr/share/doc", "./usr/share/info", "./usr/share/locale", "./usr/share/man"]


def apt_for(folder, *suites, architecture=None, kinds=("deb", "deb-src")):
    """An apt-get command with lists of its own, from the mirror that this system uses.

    The first suite is preferred.
    """
    apt_get = tool("apt-get", "a Debian system")
    mirrors = call(apt_get, "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    architecture = architecture or call("dpkg", "--print-architecture").strip()
    state = folder / "apt"
    for name in ["archives", "lists"]:
        (state / name / "partial").mkdir(parents=True, exist_ok=True)
    source = f"[signed-by={KEYRING}] {mirrors[0]}"
    lines = [f"{kind} {source} {suite} main\n" for kind in kinds for suite in suites]
    (state / "sources.list").write_text("".join(lines))
    settings = [
        f"Dir::Etc::SourceList={state}/sources.list",
        "Dir::Etc::SourceParts=-",
        f"Dir::State::Lists={state}/lists",
        "Dir::State::status=/dev/null",
        f"Dir::Cache={state}",
        "Dir::Cache::pkgcache=pkgcache.bin",
        f"APT::Architecture={architecture}",
        f"APT::Architectures={architecture}",
        f"APT::Default-Release={suites[0]}",
        "Acquire::Languages=none",
    ]
    command = [apt_get, "-qq", *(f"-o{setting}" for setting in settings)]
    call(*command, "update")
    return command


def unpack(folder, suites, packages, architecture=None, wanted="*.deb"):
    """Unpack packages, and those of their dependencies that match `wanted`. No script runs."""
    apt_get = apt_for(folder, *suites, architecture=architecture, kinds=["deb"])
    call(*apt_get, "install", "--download-only", "--no-install-recommends", "-y", *packages)
    extract(folder, (folder / "apt" / "archives").glob(wanted))
    shutil.rmtree(folder / "apt")


def extract(folder, archives):
    """Unpack .deb files into a root with a merged /usr. Their documents are left out."""
    for name in ["bin", "lib", "lib64", "sbin"]:
        (folder / "usr" / name).mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(f"usr/{name}")
    pipeline = ["bash", "-o", "pipefail", "-c", 'dpkg-deb --fsys-tarfile "$0" | tar -x "$@"']
    options = ["-C", folder, "--keep-directory-symlink", "--no-same-owner"]
    options += [f"--exclude={name}" for name in DOCUMENTS]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda archive: call(*pipeline, archive, *options), archives))
