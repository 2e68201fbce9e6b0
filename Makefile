# Every target does its own set-up. Needs make, and uv or Python 3 with venv.
UV := $(or $(shell uv --version >/dev/null 2>&1 && command -v uv),.tools/bin/uv)
BIN := .venv/bin
WORKERS ?= 3

.PHONY: test lint demo sandbox torture matrix slow bench docs environment lab chromium

test: lint lab chromium
	$(BIN)/pytest -n $(WORKERS) --dist loadgroup

lint: environment
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: environment
	$(BIN)/python -m tests.lab.demo

sandbox: environment
	$(BIN)/python -m tests.lab.demo --keep

torture: lab
	$(BIN)/pytest -n $(WORKERS) -m exhaustive tests/safety

matrix: lab
	$(BIN)/pytest -m exhaustive tests/versions

slow: lab
	$(BIN)/pytest -n $(WORKERS) --dist loadgroup -m exhaustive --ignore tests/safety --ignore tests/versions

bench: lab
	$(BIN)/python -m benchmarks

docs: environment
	$(BIN)/python -m tests.docs.references

environment: $(UV)
	$(UV) sync --locked
	$(BIN)/python -m compileall -q migrator

.tools/bin/uv:
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv

lab: environment
	$(BIN)/python -m tests.lab install

# The HTML runbook is tested in a real browser.
chromium:
	@if ! command -v chromium >/dev/null && command -v apt-get >/dev/null && [ "$$(id -u)" = 0 ]; then \
		echo "Installing Debian's chromium"; \
		apt-get -qq update && \
		DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends chromium >/dev/null; \
	fi
