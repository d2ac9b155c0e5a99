# Every target sets up what it needs: with uv if there is one, else with venv and pip.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export PATH := $(CURDIR)/.tools/conda/bin:$(PATH)

ifeq ($(shell command -v uv),)
CREATE := $(PYTHON) -m venv $(VENV)
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
else
CREATE := uv venv --quiet --allow-existing $(if $(filter python3,$(PYTHON)),,--python $(PYTHON)) $(VENV)
INSTALL := uv pip install --quiet --compile-bytecode --python $(BIN)/python
endif

.PHONY: demo docs test test-live test-services test-install lint verify mutate bench bench-quality bench-scale diagrams pins

# The given answer has a figure that its source does not, so every run finds a fault to repair.
demo: $(VENV)/.local
	@echo "The answer to review:" && cat examples/returns_answer.txt
	@$(BIN)/reflectfsm run "How do I return a lamp, and what does it cost?" \
		--draft examples/returns_answer.txt --source examples/returns.md \
		--sourced --no-critic --rewrite passages --max-iterations 5 --timeout 900

# All that needs no key, model or server.
test: $(VENV)/.dev
	$(BIN)/pytest -q -n 2 --dist loadgroup

# The embedded runtime on a 270 MB model, and supported() on its own models.
test-live: $(VENV)/.dev $(VENV)/.local $(VENV)/.grounding
	$(BIN)/pytest -q -m "live and not services"

# Needs temporal, ollama, chromium, soffice and npm on PATH. .ci/run installs them.
test-services: $(VENV)/.dev $(VENV)/.local .tools/node/node_modules/ai
	$(BIN)/pytest -q -m services

# A fresh install from a wheel and from git, and the types that users see.
test-install: $(VENV)/.dev
	$(BIN)/pytest -q -m install

lint: $(VENV)/.dev $(VENV)/.local
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports --no-cache

# The documentation site. A dead link or anchor fails the build. With npm, the site includes its own
# copy of Mermaid, and loads nothing from other hosts.
docs: $(VENV)/.docs $(if $(shell PATH="$(PATH)" command -v npm),.tools/mermaid/mermaid.min.js)
	$(BIN)/python docs/site/collect.py
	$(BIN)/zensical build --clean --strict
	@echo "To read it, run: $(BIN)/python -m http.server --bind 127.0.0.1 --directory build/site"

# A larger grid of settings, and 3,000 random examples for each property.
verify: $(VENV)/.dev
	HYPOTHESIS_PROFILE=deep $(BIN)/pytest -q -n 2 tests/testing/test_verify.py \
		tests/testing/test_planted_faults.py tests/machine/test_properties.py \
		tests/strategies/test_verdicts.py tests/text/test_replies.py

# Mutation testing of the table, step and the choice of draft.
mutate: $(VENV)/.dev
	$(INSTALL) mutmut
	rm -rf mutants
	$(BIN)/mutmut run
	$(BIN)/mutmut results

bench: $(VENV)/.dev
	$(BIN)/python benchmarks/overhead.py
	$(BIN)/python benchmarks/log_cost.py
	$(BIN)/python benchmarks/proxies.py
	$(BIN)/python benchmarks/scale.py importing steps clients

# Calls the model BENCH_MODEL at BENCH_URL. benchmarks/public.py lists the files that BENCH_DATA must hold.
bench-quality: $(VENV)/.dev
	$(INSTALL) --no-deps lm-eval==0.4.13
	$(INSTALL) nltk langdetect immutabledict
	$(BIN)/python benchmarks/quality.py

bench-scale: $(VENV)/.dev
	$(BIN)/python benchmarks/scale.py

# Redraws the state diagrams, and with Chromium the README's picture.
diagrams: $(VENV)/.dev
	$(BIN)/python diagrams/generate.py

pins:
	uv pip compile --quiet --universal --all-extras --python-version 3.11 --no-header --no-annotate \
		pyproject.toml -o pins.txt

.tools/node/node_modules/ai:
	npm install --silent --no-audit --no-fund --ignore-scripts --prefix .tools/node \
		openai@7 ai@7.1.21 @ai-sdk/openai@4.0.145 @ai-sdk/anthropic@4.0.129 zod@4.6.7

.tools/mermaid/mermaid.min.js:
	mkdir -p $(@D)
	cd $(@D) && tar -xzf "$$(npm pack --silent mermaid@12.4.1)" --strip-components 2 package/dist/$(@F)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || command -v uv >/dev/null \
		|| { echo "This needs Python 3.11 or later. Name one: make PYTHON=python3.12" >&2; exit 1; }
	@$(CREATE)

$(VENV)/.local: EXTRAS := local
$(VENV)/.dev: EXTRAS := dev,otel,temporal
$(VENV)/.docs: EXTRAS := docs
$(VENV)/.grounding: EXTRAS := grounding
$(VENV)/.local $(VENV)/.dev $(VENV)/.docs $(VENV)/.grounding: pyproject.toml pins.txt | $(BIN)/python
	@echo "Installing into $(VENV)..." >&2
	@$(INSTALL) -c pins.txt -e ".[$(EXTRAS)]"
	@touch $@
