# Speed and memory beside PyTorch's.
.PHONY: bench

bench: ready ## time training in turns with PyTorch; BENCH=--help lists the options
	@$(call install_tools,$(PARITY_PREFIX),$(BENCH_TOOLS))
	@JOSTLE="$(abspath $(JOSTLE))" JOSTLE_DATA="$(JOSTLE_DATA)" \
	  "$(PARITY_PREFIX)/bin/python" scripts/bench/train_compare.py $(BENCH)
