"""The programs that tests run. They come from conda-forge or Debian, into the cache that holds OpenSearch."""

import os
import platform
import shutil
import sys
import tempfile
import zlib
from pathlib import Path
from subprocess import run

import pytest
from filelock import FileLock

from classmark.local.packages import cache_directory, install

BROWSER = ["firefox=157"]  # moves with Playwright in constraints.txt
if sys.platform == "linux":  # Firefox's package leaves these to the system, which may have none of them
    BROWSER += ["gtk3", "alsa-lib", "dbus", "fonts-conda-forge", "xorg-libxcursor", "xorg-libxi"]
_CHROMIUM_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


def prefix_with(specs):
    """Named after what it holds, so that a change to the list makes a new one."""
    return install(f"tests-{zlib.crc32(' '.join(specs).encode()):08x}", specs, ", ".join(specs))


def tools():
    """The folder that holds curl and openssl."""
    return prefix_with(["curl", "openssl>=3"]) / "bin"


def _installed_chromium():
    chosen = os.environ.get("CLASSMARK_TEST_CHROMIUM")
    return chosen or next(filter(None, map(shutil.which, _CHROMIUM_NAMES)), None)


def can_have_chromium():
    """conda-forge has none, and Ubuntu's package only installs a snap."""
    is_debian = shutil.which("apt-get") and platform.freedesktop_os_release()["ID"] == "debian"
    return bool(_installed_chromium() or is_debian)


def chromium():
    """Its program, and the folders of the libraries that came with it."""
    if installed := _installed_chromium():
        return shutil.which(installed) or pytest.fail(f"CLASSMARK_TEST_CHROMIUM: no program {installed}."), []
    if not can_have_chromium():
        pytest.skip("Install Chromium or Chrome, and put it on PATH or name it in CLASSMARK_TEST_CHROMIUM.")
    root = _unpacked_from_debian("chromium-headless-shell", "chromium-common")  # they must lie side by side
    libraries = {library.parent for library in root.glob("**/lib/*-linux-*/**/*.so*")}
    return root / "usr/lib/chromium/chromium-headless-shell", sorted(libraries)


def _unpacked_from_debian(*packages):
    """These, and all that they need and the system lacks. This takes no root, and installs nothing."""
    root = cache_directory() / f"tests-{packages[0]}"
    root.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{root}.lock"), tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        if not root.exists():
            Path(scratch).chmod(0o755)  # apt downloads as a user of its own
            for folder in ("lists/partial", "archives/partial"):
                Path(scratch, folder).mkdir(parents=True)
            own = (f"Dir::State::Lists={scratch}/lists", f"Dir::Cache={scratch}", "Debug::NoLocking=1")
            apt = ["apt-get", "-qq", *(f"-o{setting}" for setting in own)]
            run([*apt, "update"], check=True)
            run(
                [*apt, "install", "--download-only", "--reinstall", "--no-install-recommends", *packages],
                check=True,
            )
            for archive in Path(scratch).glob("archives/*.deb"):
                run(["dpkg-deb", "--extract", archive, f"{scratch}/root"], check=True)
            Path(scratch, "root").rename(root)
    return root
