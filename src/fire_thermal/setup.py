import sys
from pathlib import Path

from setuptools import find_packages, setup

# Built by the system's Python, the nodes run in the venv of `make setup`, which has their dependencies.
venv = Path(__file__).resolve().parents[2] / ".venv"
is_system_python = not (Path(sys.executable).parents[1] / "pyvenv.cfg").exists()  # colcon overrides sys.prefix
use_venv = is_system_python and (venv / "lib/python{}.{}".format(*sys.version_info)).is_dir()

setup(
    name="fire_thermal",
    version="0.1.0",
    packages=find_packages(),
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/fire_thermal"]),
        ("share/fire_thermal", ["package.xml"]),
    ],
    package_data={"": ["*.yaml", "py.typed"]},
    options={"build_scripts": {"executable": str(venv / "bin/python")}} if use_venv else {},
    entry_points={
        "console_scripts": [
            f"{node} = fire_thermal.nodes.{node}:main" for node in ("thermal_driver", "hotspot_detector")
        ]
    },
)
