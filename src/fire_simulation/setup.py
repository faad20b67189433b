from setuptools import find_packages, setup

setup(
    name="fire_simulation",
    version="0.1.0",
    packages=find_packages(),
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/fire_simulation"]),
        ("share/fire_simulation", ["package.xml"]),
    ],
    package_data={"": ["py.typed"]},
)
