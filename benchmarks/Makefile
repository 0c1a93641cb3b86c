# The real logs are read from the folder that RECS_DATA names: see docs/accuracy.md.
# Some machines pin OpenBLAS to an older kernel, which would slow the peers more than us.
RUN := cd .. && env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE .venv/bin/python -m

.PHONY: accuracy speed scale kills peers

accuracy: peers
	$(RUN) benchmarks.accuracy

speed: peers
	$(RUN) benchmarks.speed

scale: peers
	$(RUN) benchmarks.scale

kills: peers
	$(RUN) benchmarks.kills

peers:
	$(MAKE) -C .. install
	cd .. && .tools/bin/uv pip install --quiet --python .venv/bin/python \
		--constraint constraints.txt --group benchmark
