#!/usr/bin/env bash
# Usage: [PYTHON=INTERPRETER] scripts/setup.sh VENV WHEELS [EXTRAS]
# Creates VENV with `fire` and ROS importable. ROS is the sourced system installation, with its Python, or else the
# PyPI wheels of the distribution WHEELS (kilted, jazzy), with the Python of .python-version.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=$(realpath -m "$1") wheels=$2 extras=${3:+[$3]}
python=$venv/bin/python

select_interpreter() {
  has_system_ros=false
  if [[ -n ${ROS_DISTRO:-} ]]; then
    # pyenv or conda may shadow the interpreter that ROS was built for.
    for base_python in "${PYTHON:-python3}" "${PYTHON:-/usr/bin/python3}"; do
      if "$base_python" -c "import rclpy" 2>/dev/null; then
        has_system_ros=true
        return
      fi
    done
  fi
  base_python=${PYTHON:-$(scripts/find_python.sh "$(<.python-version)")}
}

create_venv() {
  local print_version="import sys; print(sys.version_info[:2])" options=()
  if [[ -x $venv/bin/uv && $("$python" -c "$print_version") == "$("$base_python" -c "$print_version")" ]]; then
    return
  fi
  [[ ! -f $venv/pyvenv.cfg ]] || options+=(--clear)
  ! $has_system_ros || options+=(--system-site-packages)
  "$base_python" -m venv "${options[@]}" "$venv"
  touch "$venv/COLCON_IGNORE"
  "$python" -m pip install --quiet --ignore-installed uv
}

run_uv_pip() { "$venv/bin/uv" pip "$@" --quiet --python "$python"; }

# Builds and installs the interface packages in the directories $@.
generate_interfaces() {
  local package build_directory
  for package; do
    build_directory=$work_directory/build/$(basename "$package")
    mkdir -p "$build_directory"
    echo "Generating $(basename "$package")" >&2
    {
      cmake -S "$work_directory/project/$package" -B "$build_directory" "${cmake_options[@]}" -DBUILD_TESTING=OFF \
        "-DCMAKE_INSTALL_PREFIX=$venv" "-DPython3_EXECUTABLE=$python" "-DPYTHON_EXECUTABLE=$python" &&
        cmake --build "$build_directory" --parallel "$(nproc)" --target install
    } >"$build_directory/log.txt" 2>&1 || { tail -n 40 "$build_directory/log.txt" >&2; exit 1; }
  done
}

install_with_system_ros() {
  "$python" -c "import cv2, numpy, vision_msgs" 2>/dev/null ||
    { echo "OpenCV, NumPy or vision_msgs is missing: rosdep install --from-paths src --ignore-src -y" >&2; exit 1; }
  # Resolve against the system's NumPy, then install everything except NumPy and OpenCV.
  # The patch version is unconstrained: ONNX Runtime requires 1.21.6, and runs on JetPack 6's 1.21.5.
  "$python" -c "import numpy; print('numpy=={}.{}.*'.format(*numpy.__version__.split('.')))" >"$venv/system.txt"
  echo "-e .$extras" | run_uv_pip compile - --constraint "$venv/system.txt" \
    --no-emit-package numpy --no-emit-package opencv-python-headless >"$venv/resolved.txt"
  run_uv_pip install --no-deps --requirement "$venv/resolved.txt"
  # The venv is not on LD_LIBRARY_PATH, so the generated libraries find each other through their RPATH.
  cmake_options=("-DCMAKE_INSTALL_RPATH=$venv/lib")
  generate_interfaces src/fire_msgs
  # ROS opens type support libraries by file name, which succeeds here only if they are already loaded.
  cat >"$("$python" -c "import sysconfig; print(sysconfig.get_path('purelib'))")/fire_msgs/__init__.py" <<'PYTHON'
import ctypes
import pathlib

for library in pathlib.Path(__file__).parents[3].glob("libfire_msgs__rosidl_typesupport_*.so"):
    ctypes.CDLL(str(library))
PYTHON
}

install_with_ros_wheels() {
  local resolved=$venv/resolved.txt
  echo "-e .$extras" | run_uv_pip compile - "ros_wheels/$wheels.txt" ros_wheels/build.txt >"$resolved"
  grep -v '^-e' "$resolved" >"$work_directory/constraints.txt"
  run_uv_pip install --requirement "ros_wheels/$wheels.txt" --requirement ros_wheels/build.txt \
    --constraint "$work_directory/constraints.txt"
  # The remaining packages download while the interfaces compile.
  run_uv_pip install --no-deps --requirement "$resolved" &
  local install_pid=$!
  export CMAKE_PREFIX_PATH=$work_directory/venv AMENT_PREFIX_PATH=$work_directory/venv
  # The wheels export include paths of their build machine, which CMake rejects.
  find "$venv/share" -name '*_pyExport.cmake' -exec sed -i 's|"/opt/python/[^"]*"|""|' {} +
  grep -q AMENT_PREFIX_PATH "$venv/bin/activate" || echo 'export AMENT_PREFIX_PATH=$VIRTUAL_ENV' >>"$venv/bin/activate"
  cmake_options=(-GNinja "-DCMAKE_PROJECT_INCLUDE=$work_directory/project/ros_wheels/python_only.cmake")
  generate_interfaces src/fire_msgs ros_wheels/vision_msgs ros_wheels/tf2_msgs
  wait "$install_pid"
}

select_interpreter
create_venv
# rosidl truncates paths at non-ASCII characters, so it gets the venv and the project through symbolic links.
work_directory=$(mktemp -d)
trap 'wait; rm -rf "$work_directory"' EXIT
ln -s "$venv" "$work_directory/venv"
ln -s "$PWD" "$work_directory/project"
export PATH=$venv/bin:$PATH
# A service's user cannot write bytecode into the venv. The extras are large, and tests import little of them.
[[ -n $extras ]] || export UV_COMPILE_BYTECODE=1
if $has_system_ros; then install_with_system_ros; else install_with_ros_wheels; fi
"$python" -m compileall -q src
