PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: help venv demo bench figures test test-slow lint reference pin

help: ## list these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/make \1\t\2/p' Makefile

venv: $(INSTALLED) ## build .venv from the pinned versions

$(INSTALLED): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or \
		sys.exit("pimdsl needs Python 3.11 or later; try make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements.txt -e .
	touch $@

demo: venv ## compile, run and check a ResNet-18 with seeded weights, on ideal values and on integers
	$(BIN)/python examples/resnet18.py build/resnet18.onnx --samples build/samples.npz
	$(BIN)/pimdsl check build/resnet18.onnx -o build/resnet18
	$(BIN)/pimdsl check build/resnet18.onnx -o build/resnet18-integer \
		--values integer --calibration build/samples.npz --least-db 20

bench: venv ## measure the networks; takes SUITES=all, CHIPTEST=path, DATA=folder, IMAGENET=folder, CROSSSIM=python and JOBS=2
	$(BIN)/python -m benchmarks $(SUITES) $(if $(CHIPTEST),--chiptest "$(CHIPTEST)") \
		$(if $(DATA),--data "$(DATA)") $(if $(IMAGENET),--imagenet "$(IMAGENET)") \
		$(if $(CROSSSIM),--crosssim "$(CROSSSIM)") $(if $(JOBS),--jobs $(JOBS))

figures: venv ## write the results of make bench into the manual
	$(BIN)/python -m benchmarks.page

# Tests run side by side, where numpy's own threads would only get in each other's way.
test test-slow: export OPENBLAS_NUM_THREADS = 1

test: venv ## run the FileCheck and Python tests
	$(BIN)/python -m compileall -q pimdsl
	$(BIN)/lit --succinct --verbose filecheck_tests
	$(BIN)/pytest -q -n 2 -m "not slow"

test-slow: venv ## run the larger cases that make test leaves out
	$(BIN)/pytest -q -n 2 -m slow

lint: venv ## check style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright
	$(BIN)/lint-imports

reference: venv ## write docs/reference from the docstrings
	$(BIN)/python docs/generate_reference.py
	$(BIN)/python docs/generate_onnx_ops.py
	$(BIN)/python docs/generate_scheduling.py

pin: ## renew requirements.txt with the newest versions
	$(PYTHON) -m venv --clear build/pin
	build/pin/bin/pip install --quiet -e '.[dev]'
	head -n 1 requirements.txt > build/pin/requirements.txt
	build/pin/bin/pip freeze --exclude-editable >> build/pin/requirements.txt
	mv build/pin/requirements.txt requirements.txt
