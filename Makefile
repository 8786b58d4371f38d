PYTHON ?= python3

.PHONY: benchmarks demo test test-frameworks test-lowest test-pythons test-real-cache

demo: .venv-demo/ready
	.venv-demo/bin/python examples/git_incident/demo.py

test: .venv-test/ready
	.venv-test/bin/tox $(TOX_ARGS)

test-frameworks: .venv-test/ready
	.venv-test/bin/tox -m frameworks $(TOX_ARGS)

test-pythons: .venv-test/ready
	.venv-test/bin/tox -m pythons $(TOX_ARGS)

test-lowest: .venv-test/ready
	.venv-test/bin/tox -e lowest $(TOX_ARGS)

test-real-cache: .venv-test/ready
	.venv-test/bin/tox -e real-cache $(TOX_ARGS)

benchmarks: .venv-test/ready
	.venv-test/bin/tox -e benchmarks

.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python -m pip install --quiet --disable-pip-version-check --editable . anthropic
	touch $@

.venv-test/ready:
	$(PYTHON) -m venv .venv-test
	.venv-test/bin/python -m pip install --quiet --disable-pip-version-check "tox>=4.22"
	touch $@
