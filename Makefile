# Every target does its own set-up. Needs make, and uv or Python 3 with venv.
UV := $(or $(shell uv --version >/dev/null 2>&1 && command -v uv),.tools/bin/uv)
BIN := .venv/bin
WORKERS ?= 3
QUICK = tests/quick tests/docs tests/engine tests/model tests/state/test_phases.py
SWEEP = tests/quick/test_every_crash.py
SHELL_FILES = $(shell find .ci migrator tests -name '*.sh' -o -name '*.cgi' -o -name mount.nfs -o -path .ci/run)

.PHONY: test quick sweep lint demo sandbox torture matrix kernel slow bench docs environment lab chromium

# The sweep needs only the processor, so it runs while the lab is fetched; an idle cluster would slow it.
test:
	$(MAKE) -j2 sweep lint lab chromium
	$(BIN)/pytest -n $(WORKERS) --dist loadgroup --ignore $(SWEEP)

# Neither needs root or the lab, and `make test` runs the tests of both.
quick: environment
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -m 'not twin' $(QUICK) --ignore $(SWEEP)

sweep: environment
	$(BIN)/pytest -n auto --dist worksteal $(SWEEP)

lint: environment
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	@echo shellcheck; $(BIN)/shellcheck --external-sources $(SHELL_FILES)

demo: environment
	$(BIN)/python -m tests.lab.demo

sandbox: environment
	$(BIN)/python -m tests.lab.demo --keep

# On two cores, three of the largest cells at once outlast the limit on a command.
torture: WORKERS = 2
torture: lab
	$(BIN)/pytest -n $(WORKERS) -m exhaustive tests/safety

matrix: lab
	$(BIN)/pytest -m exhaustive tests/versions

# One scene at a time: each has three emulated machines.
kernel: lab
	$(BIN)/python -m tests.lab install --kernel stable
	$(BIN)/pytest -m exhaustive tests/kernel

slow: lab
	$(BIN)/pytest -n $(WORKERS) --dist loadgroup -m exhaustive \
		--ignore tests/safety --ignore tests/versions --ignore tests/kernel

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

# The HTML runbook is tested in a real browser. After the lab, since both use apt.
chromium: lab
	@if ! command -v chromium >/dev/null && command -v apt-get >/dev/null && [ "$$(id -u)" = 0 ]; then \
		echo "Installing Debian's chromium"; \
		apt-get -qq update && \
		DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends chromium >/dev/null; \
	fi
