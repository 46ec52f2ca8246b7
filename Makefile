PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PYTEST := $(BIN)/pytest -n 2 --dist loadgroup

.PHONY: demo install lint test test-fast docs manifest bench gpu-check bench-peers leaderboard

demo: install
	$(BIN)/lt-run fit --config configs/han.yaml

install: $(INSTALLED)

$(INSTALLED): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt -e .
	touch $@

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

# After adding or changing a model or an option
manifest: install
	$(BIN)/python -m lightning_text.cli.write_manifest

test: lint docs
	$(PYTEST)

test-fast: install
	$(PYTEST) -m "not slow"

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

gpu-check: install
	$(BIN)/python -m benchmarks.gpu_check $(ARGS)

# Optional: `make bench` then also times the fastText library, flair and model2vec, and benchmarks.auto adds SetFit.
# They need different versions of transformers, and so cannot share an environment.
bench-peers:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet -r benchmarks/peers-requirements.txt
	$(PYTHON) -m venv .venv-peers/model2vec
	.venv-peers/model2vec/bin/pip install --quiet -r benchmarks/model2vec-requirements.txt
	$(PYTHON) -m venv .venv-peers/setfit
	.venv-peers/setfit/bin/pip install --quiet -r benchmarks/setfit-requirements.txt
	$(PYTHON) -m venv .venv-peers/autointent
	.venv-peers/autointent/bin/pip install --quiet -r benchmarks/autointent-requirements.txt

# It records the finished runs in runs/leaderboard, or in the suite folders that RUNS names.
leaderboard: install
	$(BIN)/python -m benchmarks.leaderboard $(RUNS)
