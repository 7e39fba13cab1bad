# `make run` and `make test` set up all that they need in .venv. They ask only for Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv

.PHONY: run test lint bench soak generate lock

run: .venv/ready
	$(BIN)/towpath run examples/report/report.yaml
	@cat examples/report/out/by_country.csv

test: .venv/ready
	$(BIN)/pytest -n 2

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/ready .bench/peers/ready
	$(BIN)/python benchmarks/prepare.py
	$(BIN)/python benchmarks/orchestration.py

soak: .venv/ready
	$(BIN)/python tests/soak.py 200

generate: .venv/ready
	$(BIN)/python tools/generate.py

lock: $(UV)
	$(UV) pip compile -q --universal --python-version 3.11 --no-header --no-annotate --group dev pyproject.toml -o requirements.lock

$(UV):
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q --disable-pip-version-check "uv>=0.14,<0.15"

.venv/ready: pyproject.toml requirements.lock | $(UV)
	$(UV) pip install -q --python .venv --compile-bytecode -r requirements.lock -e .
	touch $@

.bench/peers/ready: benchmarks/peers/requirements.txt | $(UV)
	$(UV) venv -q --allow-existing --python $(BIN)/python .bench/peers
	$(UV) pip install -q --python .bench/peers --compile-bytecode -r $<
	touch $@
