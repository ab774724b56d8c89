"""The bundle, and the installer's code that unpacks it. No test uses a network.

`python -m tools.check_install --bundle` runs both with the real packages.
"""

import ast
import hashlib
import importlib.util
import io
import json
import os
import shutil
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from trainer.deployment import bundle, bundle_wheels, runtime_archive
from trainer.deployment.errors import BundleDirectoryError, RuntimeDownloadError, WheelDownloadError

REPOSITORY = Path(__file__).resolve().parents[3]
PACKAGE_NAME = "linux-aarch64/python-3.14.0-0.conda"
PLACEHOLDER = "/home/build/placeholder_placeholder_placeholder"
# A str is the target of a symbolic link.
PACKAGE_MEMBERS = {
    "bin/python": "python3.14",
    "bin/python3.14": b"interpreter",
    "include/Python.h": b"",
    "lib/libcrypto.so.3": f"a\0{PLACEHOLDER}/ssl\0b".encode(),
    "lib/libz.a": b"",
    "lib/python3.14/Name.py": b"upper",
    "lib/python3.14/name.py": b"lower",
    "lib/python3.14/tkinter/__init__.py": b"",
}


def write_stub_wheel(directory, name, version, *requirements, tag="py3-none-any"):
    stem = f"{name.replace('-', '_')}-{version}"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    with zipfile.ZipFile(directory / f"{stem}-{tag}.whl", "w") as wheel:
        lines += [f"Requires-Dist: {requirement}" for requirement in requirements]
        wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(lines))
        wheel.writestr(f"{stem}.dist-info/WHEEL", f"Wheel-Version: 1.0\nTag: {tag}\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def create_tar(members, compression):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type = tarfile.SYMTYPE
                member.linkname = content
                archive.addfile(member)
            else:
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def create_conda_package():
    library_entry = {
        "_path": "lib/libcrypto.so.3",
        "path_type": "hardlink",
        "file_mode": "binary",
        "prefix_placeholder": PLACEHOLDER,
    }
    info_members = {
        "info/paths.json": json.dumps({"paths_version": 1, "paths": [library_entry]}).encode(),
        "info/licenses/LICENSE": b"licence",
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as package:
        package.writestr("pkg-python-3.14.0-0.tar.zst", create_tar(PACKAGE_MEMBERS, "zst"))
        package.writestr("info-python-3.14.0-0.tar.zst", create_tar(info_members, "zst"))
    return buffer.getvalue()


@pytest.fixture
def channel(monkeypatch, tmp_path_factory):
    """Stub both downloads. `channel.package` is what the one locked conda package contains."""
    channel = SimpleNamespace(package=create_conda_package())
    shipped_directory = tmp_path_factory.mktemp("shipped")
    shutil.copytree(REPOSITORY / "systemd", shipped_directory / "systemd")
    lock_line = f'"{PACKAGE_NAME}" = "{hashlib.sha256(channel.package).hexdigest()}"\n'
    (shipped_directory / "runtime.lock").write_text(f"[aarch64]\n{lock_line}[x86_64]\n{lock_line}")

    async def download_package(package_name, package_path):
        package_path.write_bytes(channel.package)

    def download_wheels(target, requirements, directory):
        for requirement in requirements:
            name, _, version = requirement.partition("==")
            write_stub_wheel(directory, name, version, tag=f"py3-none-linux_{target.architecture}")

    monkeypatch.setattr(bundle, "SHIPPED_DIRECTORY", shipped_directory)
    monkeypatch.setattr(runtime_archive, "_download_package", download_package)
    monkeypatch.setattr(bundle_wheels, "_download_wheels", download_wheels)
    return channel


def write_bundle(directory, architecture="aarch64"):
    bundle.build_bundle(directory, bundle_wheels.TargetPlatform(architecture), print)


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def bundle_directory(channel, tmp_path):
    write_bundle(tmp_path / "setup")
    return tmp_path / "setup"


@pytest.fixture
def installer(monkeypatch):
    if sys.platform != "linux":
        pytest.skip("the installer is for Linux")
    spec = importlib.util.spec_from_file_location("install", REPOSITORY / "systemd/install.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    monkeypatch.setattr(module.platform, "machine", lambda: "aarch64")
    return module


def test_fetch_wheels_selects_locked_versions_for_target_platform(tmp_path, monkeypatch):
    index_directory = tmp_path / "index"
    index_directory.mkdir()
    wheel_directory = tmp_path / "wheels"
    wheel_directory.mkdir()
    requirements = (
        "old; python_version < '3.13'",
        "arm; platform_machine == 'aarch64'",
        "x; extra == 'x'",
    )
    write_stub_wheel(wheel_directory, "top", "1", *requirements, "win; sys_platform == 'win32'")
    for version in ("1", "2", "3"):
        for tag in ("manylinux_2_28_aarch64", "manylinux_2_28_x86_64", "manylinux_2_39_aarch64"):
            write_stub_wheel(index_directory, "arm", version, tag=f"cp314-cp314-{tag}")
    lock = (
        "# a comment\narm==1 ; python_full_version < '3.12'\narm==2 ; python_full_version >= '3.12'"
    )
    (tmp_path / "requirements.lock").write_text(lock)
    monkeypatch.setattr(bundle_wheels, "SHIPPED_DIRECTORY", tmp_path)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(index_directory))

    bundle_wheels.fetch_wheels(bundle_wheels.TargetPlatform("aarch64"), [], wheel_directory)

    assert list_names(wheel_directory) == [
        "arm-2-cp314-cp314-manylinux_2_28_aarch64.whl",
        "top-1-py3-none-any.whl",
    ]


def test_fetch_wheels_names_unavailable_requirement(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")

    with pytest.raises(WheelDownloadError, match=r"absent.*needs pip and a network"):
        bundle_wheels.fetch_wheels(bundle_wheels.TargetPlatform("aarch64"), ["absent"], tmp_path)


def test_runtime_lock_has_the_projects_python_for_each_architecture():
    lock = tomllib.loads((REPOSITORY / "runtime.lock").read_text())
    python_version = (REPOSITORY / ".python-version").read_text().strip()

    assert python_version == runtime_archive.PYTHON_VERSION
    for architecture, conda_platform in runtime_archive.CONDA_PLATFORMS.items():
        expected_prefix = f"{conda_platform}/python-{python_version}."
        assert any(name.startswith(expected_prefix) for name in lock[architecture])


@pytest.mark.parametrize(
    ("path", "expected_libraries"),
    [("systemd/install.py", set()), ("trainer/deployment/runtime_archive.py", {"rattler"})],
)
def test_script_for_the_system_python_parses_as_3_11_without_padsign(path, expected_libraries):
    nodes = list(ast.walk(ast.parse((REPOSITORY / path).read_text(), feature_version=(3, 11))))

    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {node.names[0].name for node in nodes if isinstance(node, ast.Import)}
    packages = {module.partition(".")[0] for module in modules}
    assert packages - sys.stdlib_module_names == expected_libraries


def test_bundle_json_reports_directory_target_and_size(empty_deployment, channel, tmp_path):
    (record,) = empty_deployment.run_trainer("bundle", tmp_path / "setup", "--json").records

    assert record == {
        "folder": str(tmp_path / "setup"),
        "targets": ["aarch64-python3.14"],
        "bytes": sum(map(len, read_files(tmp_path / "setup").values())),
    }


def test_bundle_has_only_the_terminals_wheels(bundle_directory):
    distributions = {name.split("-")[0] for name in list_names(bundle_directory / "wheels")}

    assert {"padsign", "onnxruntime"} <= distributions
    assert not {"scikit_learn", "scipy", "pytest"} & distributions


def test_package_with_another_hash_is_an_error_and_keeps_the_bundle(channel, bundle_directory):
    expected_files = read_files(bundle_directory)
    channel.package += b"altered"

    with pytest.raises(
        RuntimeDownloadError, match=rf"{PACKAGE_NAME}.* SHA-256 .*runtime\.lock expects"
    ):
        write_bundle(bundle_directory)

    assert read_files(bundle_directory) == expected_files


def test_new_bundle_replaces_the_old_files_and_keeps_other_files(bundle_directory):
    (bundle_directory / "wheels/notes.txt").write_text("notes")

    write_bundle(bundle_directory, "x86_64")

    assert not list(bundle_directory.glob("wheels/*aarch64*"))
    assert (bundle_directory / "wheels/notes.txt").read_text() == "notes"


def test_new_bundle_replaces_a_bundle_without_a_manifest(channel, tmp_path):
    old_wheel_directory = tmp_path / "wheels/aarch64-python3.11"
    old_wheel_directory.mkdir(parents=True)
    write_stub_wheel(old_wheel_directory, "pip", "1")
    (tmp_path / "install.py").touch()
    (tmp_path / "padsign-edge.service").touch()

    write_bundle(tmp_path)

    assert not old_wheel_directory.exists()
    assert (tmp_path / "install.py").stat().st_size


@pytest.mark.parametrize(
    "file_names", [["notes.txt"], ["bundle.json"], ["install.py", "padsign-edge.service"]]
)
def test_directory_that_is_not_a_bundle_is_rejected_unchanged(channel, tmp_path, file_names):
    for name in file_names:
        (tmp_path / name).write_text("{}")

    with pytest.raises(BundleDirectoryError, match="contains other files"):
        write_bundle(tmp_path)

    assert read_files(tmp_path) == {tmp_path / name: b"{}" for name in file_names}


def test_other_file_with_the_name_of_a_new_file_is_not_overwritten(bundle_directory):
    wheel_path = next(bundle_directory.glob("wheels/numpy*"))
    wheel_path.with_name(wheel_path.name.replace("aarch64", "x86_64")).write_text("other")
    expected_files = read_files(bundle_directory)

    with pytest.raises(BundleDirectoryError, match="would be overwritten"):
        write_bundle(bundle_directory, "x86_64")

    assert read_files(bundle_directory) == expected_files


def test_manifest_name_outside_the_bundle_is_not_deleted(bundle_directory, tmp_path):
    (tmp_path / "outside").touch()
    manifest = json.loads((bundle_directory / "bundle.json").read_text())
    manifest["sha256_by_name"]["../outside"] = ""
    (bundle_directory / "bundle.json").write_text(json.dumps(manifest))

    write_bundle(bundle_directory)

    assert (tmp_path / "outside").exists()


@pytest.mark.parametrize("failing_name", ["runtime.tar.gz", "terminal.toml"])
def test_interrupted_bundle_is_rejected_until_it_is_written_again(
    bundle_directory, installer, monkeypatch, failing_name
):
    write_atomically = bundle.write_file_atomically

    def write_until_interrupted(path, content, private):
        if path.name == failing_name:
            raise KeyboardInterrupt
        write_atomically(path, content, private=private)

    with monkeypatch.context() as patch:
        patch.setattr(bundle, "write_file_atomically", write_until_interrupted)
        with pytest.raises(KeyboardInterrupt):
            write_bundle(bundle_directory)

    with pytest.raises(installer.InstallError, match="incomplete bundle"):
        installer.verify_bundle(bundle_directory, "aarch64")
    write_bundle(bundle_directory)
    assert installer.verify_bundle(bundle_directory, "aarch64")


@pytest.mark.parametrize("pattern", ["runtime.tar.gz", "wheels/numpy*", "*.service", "bundle.json"])
@pytest.mark.parametrize("corrupt_file", [Path.unlink, lambda path: os.truncate(path, 10)])
def test_installer_names_a_missing_or_corrupt_file(
    bundle_directory, installer, pattern, corrupt_file
):
    path = next(bundle_directory.glob(pattern))
    corrupt_file(path)

    with pytest.raises(installer.InstallError, match=f"{path.name} .*make the bundle again"):
        installer.verify_bundle(bundle_directory, "aarch64")


def test_installer_on_another_architecture_names_the_option(bundle_directory, installer):
    with pytest.raises(installer.InstallError, match="padsign bundle DIR --arch x86_64"):
        installer.verify_bundle(bundle_directory, "x86_64")


@pytest.fixture
def runtime_directory(bundle_directory, installer, tmp_path):
    installer.extract_runtime(bundle_directory / "runtime.tar.gz", tmp_path / "runtime")
    return tmp_path / "runtime"


def test_runtime_keeps_links_modes_and_letter_case(runtime_directory):
    assert (runtime_directory / "bin/python").readlink() == Path("python3.14")
    assert (runtime_directory / "bin/python").stat().st_mode & 0o777 == 0o755
    assert (runtime_directory / "lib/python3.14/Name.py").read_text() == "upper"
    assert (runtime_directory / "lib/python3.14/name.py").read_text() == "lower"


def test_runtime_has_licences_but_no_headers_static_libraries_or_tk(runtime_directory):
    file_names = {path.name for path in read_files(runtime_directory)}

    assert file_names == {"python", "python3.14", "libcrypto.so.3", "Name.py", "name.py", "LICENSE"}


def test_build_prefix_in_a_library_becomes_the_install_prefix(runtime_directory):
    expected_string = b"/opt/padsign/current/ssl".ljust(len(f"{PLACEHOLDER}/ssl"), b"\0")

    assert (runtime_directory / "lib/libcrypto.so.3").read_bytes() == b"a\0%b\0b" % expected_string


@pytest.mark.parametrize(
    "members",
    [
        {"../outside": b""},
        {"{parent}/outside": b""},
        {"link": "..", "link/outside": b""},
        {"link": "../outside", "./link": b""},
    ],
)
def test_archive_member_that_leads_outside_is_rejected(installer, tmp_path, members):
    members = {name.format(parent=tmp_path): content for name, content in members.items()}
    (tmp_path / "runtime.tar.gz").write_bytes(create_tar(members, "gz"))

    with pytest.raises(installer.InstallError, match="unsafe member"):
        installer.extract_runtime(tmp_path / "runtime.tar.gz", tmp_path / "release")

    assert not (tmp_path / "outside").exists()


def test_free_space_is_compared_with_the_unpacked_size(installer, tmp_path, monkeypatch):
    (tmp_path / "runtime.tar.gz").write_bytes(create_tar({"zeros": bytes(2_000_000)}, "gz"))
    with zipfile.ZipFile(tmp_path / "zeros.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.writestr("zeros", bytes(3_000_000))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=54_000_000))

    with pytest.raises(installer.InstallError, match=r"needs 55 MB .* has 54 MB free"):
        installer.unpack_release(tmp_path / "runtime.tar.gz", [tmp_path / "zeros.whl"], tmp_path)

    assert not (tmp_path / "zeros").exists()


@pytest.fixture
def releases_directory(installer, bundle_directory, tmp_path, monkeypatch):
    """Point the installer at a directory whose current release is release-old."""
    directory = tmp_path / "releases"
    (directory / "release-old").mkdir(parents=True)
    (directory / "current").symlink_to("release-old")
    monkeypatch.setattr(installer, "RELEASES_DIRECTORY", directory)
    monkeypatch.setattr(installer, "SOURCE_DIRECTORY", bundle_directory)
    monkeypatch.setattr(installer, "check_system", lambda: None)
    monkeypatch.setattr(installer, "install_wheels", lambda *_: None)
    monkeypatch.setattr(os, "umask", lambda _: None)
    return directory


def test_corrupt_bundle_leaves_only_the_old_release(installer, releases_directory):
    os.truncate(installer.SOURCE_DIRECTORY / "runtime.tar.gz", 10)

    with pytest.raises(installer.InstallError, match="SHA-256"):
        installer.install_release(kiosk=False, tpm=False)

    assert list_names(releases_directory) == ["current", "release-old"]


def test_failed_activation_leaves_only_the_old_release(installer, releases_directory, monkeypatch):
    monkeypatch.setattr(installer, "activate_release", lambda *_: 2)

    assert installer.install_release(kiosk=False, tpm=False) == 2
    assert list_names(releases_directory) == ["current", "release-old"]


@pytest.mark.parametrize(("exit_status", "is_old_kept"), [(0, False), (2, True)])
def test_old_release_is_removed_only_after_success(
    installer, releases_directory, monkeypatch, exit_status, is_old_kept
):
    def activate_release(release_directory, options):
        (releases_directory / "current").unlink()
        (releases_directory / "current").symlink_to(release_directory.name)
        return exit_status

    monkeypatch.setattr(installer, "activate_release", activate_release)

    installer.install_release(kiosk=False, tpm=False)

    assert (releases_directory / "current/bin/python").exists()
    assert (releases_directory / "release-old").exists() == is_old_kept
