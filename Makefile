# `make run` and `make test` set up all that they need in .venv. They ask only for Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv
NPM := PATH="$(CURDIR)/$(BIN):$$PATH" npm

.PHONY: run serve dataspace web types browser servers test lint bench soak generate lock

run: .venv/ready
	$(BIN)/towpath run examples/report/report.yaml
	@cat examples/report/out/by_country.csv

serve: web
	$(BIN)/towpath apply $(filter-out examples/dataspace,$(wildcard examples/*))
	$(BIN)/towpath serve

dataspace: web
	PATH="$(CURDIR)/$(BIN):$$PATH" examples/dataspace/run.sh

# An editable install is not compiled, and each of the tests' many processes would do that anew.
web: .venv/ready
	$(BIN)/python -m compileall -q src
	$(BIN)/python hatch_build.py

types: web
	$(BIN)/python tools/openapi.py > web/openapi.json
	cd web && $(NPM) run -s types

# Where Chromium cannot be installed, the tests name what they skip. They prefer its lighter headless build.
CHROMIUM := chromium-headless-shell
bench: CHROMIUM := chromium
browser:
	@command -v $(CHROMIUM) >/dev/null || command -v chromium >/dev/null || { [ "$$(id -u)" = 0 ] && apt-get update -qq \
		&& apt-get install -qq -y --no-install-recommends $(CHROMIUM) fonts-liberation >/dev/null; } || true

servers:
	@tools/servers.sh

# More processes than the two cores of CI, since many tests wait for a server or a clock.
test: web browser servers .venv/airflow/ready
	$(BIN)/pytest -n 4 --dist loadgroup

lint: types
	cd web && $(NPM) run -s lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The last one needs wrk, from the system's packages.
bench: web browser servers .bench/peers/ready .bench/privacy/ready .bench/dbt/ready .bench/node-red/ready
	$(BIN)/python benchmarks/prepare.py
	$(BIN)/python benchmarks/services.py
	$(BIN)/python benchmarks/formats.py
	$(BIN)/python benchmarks/orchestration.py
	$(BIN)/python benchmarks/postgresql.py
	$(BIN)/python benchmarks/cluster.py
	$(BIN)/python benchmarks/surface.py
	$(BIN)/python benchmarks/web.py
	$(BIN)/python benchmarks/privacy.py
	$(BIN)/python benchmarks/sharing.py
	$(BIN)/python benchmarks/interfaces.py
	$(BIN)/python benchmarks/records.py
	$(BIN)/python benchmarks/warehouse.py
	$(BIN)/python benchmarks/batches.py
	$(BIN)/python benchmarks/keys.py
	$(BIN)/python benchmarks/error_store.py
	$(BIN)/python benchmarks/realtime.py

soak: .venv/ready servers
	$(BIN)/python tests/soak.py 200
	$(BIN)/python tests/soak_batches.py 200
	$(BIN)/python tests/crash_points.py kill
	$(BIN)/python tests/crash_points.py store
	$(BIN)/python tests/soak_realtime.py 20
	$(BIN)/python tests/soak_cluster.py

generate: .venv/ready
	$(BIN)/python tools/generate.py

lock: $(UV)
	$(UV) pip compile -q --universal --python-version 3.11 --no-header --no-annotate --all-extras --group dev pyproject.toml -o requirements.lock

$(UV):
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q --disable-pip-version-check "uv>=0.14,<0.15"

.venv/ready: pyproject.toml requirements.lock | $(UV)
	$(UV) pip install -q --python .venv --compile-bytecode -r requirements.lock -e .
	touch $@

# Only one process imports it, so compiling all of it would not pay.
.venv/airflow/ready: tests/airflow/requirements.txt | $(UV)
	$(UV) venv -q --allow-existing --python $(BIN)/python .venv/airflow
	$(UV) pip install -q --python .venv/airflow -r $<
	touch $@

.bench/peers/ready: benchmarks/peers/requirements.txt | $(UV)
	$(UV) venv -q --allow-existing --python $(BIN)/python .bench/peers
	$(UV) pip install -q --python .bench/peers --compile-bytecode -r $<
	touch $@

# anjana and pycanon pin pandas exactly.
.bench/privacy/ready: benchmarks/peers/privacy-requirements.txt | $(UV)
	$(UV) venv -q --allow-existing --python $(BIN)/python .bench/privacy
	$(UV) pip install -q --python .bench/privacy --compile-bytecode -r $<
	touch $@

.bench/dbt/ready: benchmarks/peers/dbt-requirements.txt | $(UV)
	$(UV) venv -q --allow-existing --python $(BIN)/python .bench/dbt
	$(UV) pip install -q --python .bench/dbt --compile-bytecode -r $<
	touch $@

.bench/node-red/ready: | .venv/ready
	$(NPM) install -s --prefix .bench/node-red node-red@4
	touch $@
