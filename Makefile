# `make demo` and `make test` set up whatever they need, inside this folder.

PYTHON ?= python3
BIN := .venv/bin
export OPENBLAS_NUM_THREADS ?= 1
export PATH := $(CURDIR)/.venv/bin:$(PATH):/usr/sbin

.PHONY: demo test lint validate bench nats-server

demo: .venv/.installed
	$(BIN)/perilune run lunar-shuttle

# The first commands compile the bytecode and the kernels, so that the test processes don't each do so.
test: .venv/.installed-dev nats-server
	$(BIN)/python -m compileall -q src services shared
	$(BIN)/perilune run deploy/warm-up.toml
	$(BIN)/pytest --numprocesses auto --dist worksteal

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

validate: .venv/.installed-dev nats-server
	$(BIN)/pytest -rP tests/dynamics/test_coasting.py
	$(BIN)/perilune matrix
	$(BIN)/perilune matrix --attitude instant
	$(BIN)/python -m benchmarks.rendezvous
	PERILUNE_SEEDS=200 $(BIN)/pytest --numprocesses auto tests/rendezvous/test_brachistochrone.py -k any_chase
	$(BIN)/python -m benchmarks.spirals
	$(BIN)/python -m benchmarks.orbit_changes
	$(BIN)/python -m benchmarks.landings
	$(BIN)/python -m benchmarks.planning check
	PERILUNE_SEEDS=10000 $(BIN)/pytest --numprocesses auto tests/cluster/test_faults.py
	$(BIN)/python -m benchmarks.churn
	$(BIN)/python -m benchmarks.chaos

bench: .venv/.installed-bench nats-server
	$(BIN)/python -m benchmarks

# Debian's package is unpacked, not installed: that needs no root and starts no service.
nats-server: .venv/.installed
	@command -v nats-server >/dev/null || { \
		set -e; mkdir -p .tools/apt/lists/partial .tools/apt/cache; cd .tools; \
		apt="apt-get -qq -o Dir::State::Lists=$$PWD/apt/lists -o Dir::Cache=$$PWD/apt/cache -o APT::Sandbox::User=$$(id -un)"; \
		$$apt update && $$apt download nats-server && dpkg -x nats-server_*.deb deb && cp deb/usr/*bin/nats-server ../$(BIN)/ \
		|| { echo "Install nats-server (https://nats.io/download) and run this again." >&2; exit 1; }; }

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable .
	touch $@

.venv/.installed-%: .venv/.installed
	$(BIN)/pip install --quiet --upgrade pip
	$(BIN)/pip install --quiet --prefer-binary --constraint constraints.txt --editable '.[$*]'
	touch $@
