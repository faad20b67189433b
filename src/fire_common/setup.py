from setuptools import find_packages, setup

setup(
    name="fire_common",
    version="0.1.0",
    packages=find_packages(),
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/fire_common"]),
        ("share/fire_common", ["package.xml"]),
    ],
    package_data={"": ["*.xml", "py.typed"]},
)
