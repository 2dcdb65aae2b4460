PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint kafka schemas bench faults

demo: .venv/installed
	$(BIN)/emailvalet demo

test: lint
	$(BIN)/pytest -n 3 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The broker for the tests and benchmarks. It needs Maven and Java 17.
kafka:
	mvn -q -B -f tests/support/kafka/pom.xml dependency:copy-dependencies \
		-DoutputDirectory=$(CURDIR)/.servers/kafka

schemas: .venv/installed-dev
	$(BIN)/python -m tests.schemas.test_exported

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.speed

faults: .venv/installed-dev
	$(BIN)/python -m tests.faults --faults 100 --messages 100000

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/installed: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(BIN)/python -m pip install -q -c constraints.txt -e .
	touch $@

.venv/installed-dev: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[dev]'
	touch .venv/installed $@
