VENV ?= .venv
PYTHON ?= python3
TORCH ?= torch==2.13.0
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
BUILD := $(BIN)/jupyter-book build book --all --warningiserror --nitpick --keep-going

.PHONY: book test lint reproduce bench

book: $(VENV)/.book  ## Build the committed TED edition into _build/html.
	$(BUILD)

test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

reproduce: $(VENV)/.reproduce  ## Recompute the TED edition into book/chapters, and build it.
	$(BIN)/hem fetch --transcripts
	$(BIN)/hem book --dataset ted -p effort full --out _build/edition --strict
	rm -f book/chapters/*.ipynb
	cp _build/edition/notebooks/*.ipynb _build/edition/results.json book/chapters/
	$(BUILD)

bench: $(VENV)/.dev  ## Time everything beside its peer, and rewrite docs/performance.md.
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# The API reference imports hem, so the site needs every dependency but torch.
$(VENV)/.book: pyproject.toml | $(BIN)/python
	$(BIN)/python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
		| grep -v '^torch' > $(VENV)/book-requirements.txt
	$(PIP) --requirement $(VENV)/book-requirements.txt
	$(PIP) --no-deps --editable .
	touch $@

$(VENV)/.reproduce: pyproject.toml | $(BIN)/python
	$(PIP) $(TORCH)
	$(PIP) --editable '.[reproduce]'
	touch $@ $(VENV)/.book

# LensKit pins an older pandas, but the parts that we compare with run on ours.
$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(PIP) $(TORCH)
	$(PIP) --editable '.[dev]'
	$(PIP) --no-deps lenskit==2025.8.1
	touch $@ $(VENV)/.book $(VENV)/.reproduce
