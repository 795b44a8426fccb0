"""Lets pip build the package with CMake and a compiler alone, so that it downloads nothing.

The wheel has its own liblookback.so.1. The loader takes one library of that name for the whole
process, so C++ code there still shares its buffer.
"""

import base64
import hashlib
import re
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def _build(folder: Path) -> dict[str, bytes]:
    options = {
        "LOOKBACK_BUILD_TOOLS": "OFF",
        "LOOKBACK_BUILD_EXAMPLES": "OFF",
        "LOOKBACK_PYTHON_DIR": ".",
        "CMAKE_INSTALL_LIBDIR": "lookback",
        "CMAKE_BUILD_WITH_INSTALL_RPATH": "ON",
        "Python3_EXECUTABLE": sys.executable,
    }
    settings = [f"-D{name}={value}" for name, value in options.items()]
    try:
        subprocess.run(["cmake", "-S", str(ROOT), "-B", str(folder), *settings], check=True)
    except FileNotFoundError:
        sys.exit("Building Lookback needs CMake and a C++ compiler: apt-get install cmake g++")
    subprocess.run(["cmake", "--build", str(folder), "--target", "lookback_python"], check=True)
    paths = [*(folder / "python/lookback").iterdir(), folder / "src/runtime/liblookback.so.1"]
    return {f"lookback/{path.name}": path.read_bytes() for path in sorted(paths)}


def _record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    project = (ROOT / "CMakeLists.txt").read_text(encoding="utf-8")
    version = re.findall(r"project\(lookback VERSION (\S+)", project)[0]
    tag = "cp310-abi3-" + sysconfig.get_platform().replace("-", "_")
    about = f"lookback-{version}.dist-info"
    with tempfile.TemporaryDirectory() as folder:
        files = _build(Path(folder))
    files[f"{about}/LICENSE"] = (ROOT / "LICENSE").read_bytes()
    files[f"{about}/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    files[f"{about}/METADATA"] = (
        f"Metadata-Version: 2.1\nName: lookback\nVersion: {version}\nLicense: MIT\n"
        "Summary: Records into Lookback's flight recorder\nRequires-Python: >=3.10\n"
    ).encode()
    record = "".join(_record_line(*file) for file in files.items()) + f"{about}/RECORD,,\n"
    name = f"lookback-{version}-{tag}.whl"
    with zipfile.ZipFile(Path(wheel_directory) / name, "w", zipfile.ZIP_DEFLATED) as wheel:
        for path, content in (files | {f"{about}/RECORD": record.encode()}).items():
            wheel.writestr(path, content)
    return name
