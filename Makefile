.PHONY: demo test lint

demo: .venv/installed
	@.venv/bin/kenmei demo $(OPTIONS)

test: .venv/installed-dev
	.venv/bin/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

.venv/installed: pyproject.toml requirements.txt
	@scripts/install && touch $@

.venv/installed-dev: pyproject.toml requirements.txt
	@scripts/install --dev && touch .venv/installed $@
