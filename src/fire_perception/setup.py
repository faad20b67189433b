import sys
from glob import glob
from pathlib import Path

from setuptools import find_packages, setup

# Built by the system's Python, the nodes run in the venv of `make setup`, which has their dependencies.
venv = Path(__file__).resolve().parents[2] / ".venv"
is_system_python = not (Path(sys.executable).parents[1] / "pyvenv.cfg").exists()  # colcon overrides sys.prefix
use_venv = is_system_python and (venv / "lib/python{}.{}".format(*sys.version_info)).is_dir()
data_paths = [
    path for path in glob("**/*.*", root_dir="fire_perception", recursive=True) if not path.endswith((".py", ".pyc"))
]

setup(
    name="fire_perception",
    version="0.1.0",
    packages=find_packages(),
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/fire_perception"]),
        ("share/fire_perception", ["package.xml"]),
        ("share/fire_perception/launch", glob("launch/*.launch.py")),
        ("share/fire_perception/config", glob("config/*.*")),
    ],
    package_data={"fire_perception": data_paths},
    options={"build_scripts": {"executable": str(venv / "bin/python")}} if use_venv else {},
    entry_points={
        "console_scripts": [
            "fire = fire_perception.cli.main:main",
            "launch_plan = fire_perception.launch_support.plan:main",
            "camera_driver = fire_perception.nodes.camera_driver:main",
            "bag_player = fire_perception.nodes.bag_player:main",
            "flame_detector = fire_perception.nodes.detector:flame_main",
            "smoke_detector = fire_perception.nodes.detector:smoke_main",
            "fusion = fire_perception.nodes.fusion:main",
            "operator = fire_perception.nodes.operator_node:main",
            "notifier = fire_perception.nodes.notifier:main",
        ]
    },
)
