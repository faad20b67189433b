VENV ?= .venv
WHEELS ?= kilted
BIN := $(VENV)/bin
# Under a system ROS, as on a Jetson, the tests omit PyTorch and use the system's TensorRT.
TEST_EXTRAS ?= $(if $(ROS_DISTRO),dev,dev,train,tensorrt-rtx)
INPUTS := .python-version pyproject.toml scripts/setup.sh $(shell find src/fire_msgs ros_wheels -type f)

# Restrict ROS discovery to this host. Humble reads only the second variable.
export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST
ifeq ($(ROS_DISTRO),humble)
export ROS_LOCALHOST_ONLY := 1
endif

# Set-up for the tests leaves the libraries to be compiled on first import. Without a cache, every process repeats that.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test pytest collect-tests test-jetpack6 check-opencv test-long faults soak bench-peer lint docs

setup: $(VENV)/.runtime

demo: $(VENV)/.runtime
	@$(BIN)/fire demo $(if $(WEB),--web)

test: lint pytest

pytest: $(VENV)/.tests
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 3 --dist loadfile $(PYTEST_ARGS)

# Compiles the tests' imports once, where each of pytest's workers would otherwise do so at the same time.
collect-tests: $(VENV)/.tests
	$(BIN)/python -m pytest --collect-only -qqq

# The runtime's tests on JetPack 6's Python, NumPy and OpenCV. Jazzy is the oldest ROS distribution with wheels.
test-jetpack6:
	python=$$(scripts/find_python.sh 3.10) && PYTHON=$$python UV_CONSTRAINT=ros_wheels/jetpack6.txt \
	  $(MAKE) pytest VENV=.venv-jetpack6 WHEELS=jazzy TEST_EXTRAS=dev

check-opencv: $(VENV)/.runtime
	python=$$(scripts/find_python.sh 3.10) && $(BIN)/uv run --quiet --no-project --isolated --python "$$python" \
	  --with-requirements ros_wheels/jetpack6.txt scripts/check_opencv_names.py

test-long: $(VENV)/.tests
	$(BIN)/python -m pytest -m long --timeout 3600 --ignore test/faults

faults: $(VENV)/.tests
	$(BIN)/python -m pytest -m long test/faults

soak: $(VENV)/.runtime
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/soak.py algorithms
	$(BIN)/python benchmarks/soak.py graph

# The peer is under the AGPL, so it has a separate venv. Its exporter needs an older PyTorch.
bench-peer: $(VENV)/.runtime
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-peer
	$(BIN)/uv pip install --quiet --python .venv-peer/bin/python ultralytics openvino nncf "torch<2.11"
	$(BIN)/python benchmarks/versus.py .venv-peer/bin/python $(VIDEO)

docs: $(VENV)/.tests
	$(BIN)/fire settings > docs/settings.md
	$(BIN)/python scripts/graph_reference.py > docs/topics.md
	$(BIN)/python scripts/command_reference.py > docs/commands.md
	$(BIN)/python scripts/summary_reference.py > docs/summary-format.md

lint: $(VENV)/.tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

$(VENV)/.runtime: $(INPUTS)
	@scripts/setup.sh $(VENV) $(WHEELS)
	@touch $@

$(VENV)/.tests: $(INPUTS)
	@scripts/setup.sh $(VENV) $(WHEELS) $(TEST_EXTRAS)
	@touch $@ $(VENV)/.runtime
