generate:
	.venv/bin/python tools/generate.py
