# Speed and memory beside PyTorch, CTranslate2, transformers and openTSNE.
.PHONY: bench

PEAK := $(BUILD)/bench/peak

# Built afresh for the processor at hand, since it measures that one.
bench: mpi ## time Jostle in turns with its peers; BENCH=--help lists the options
	@$(call install_tools,$(PARITY_PREFIX),$(BENCH_TOOLS))
	@mkdir -p $(dir $(PEAK))
	@$(CC) -O2 -march=native -ffp-contract=fast -fopenmp scripts/bench/peak.c -o $(PEAK)
	@JOSTLE="$(abspath $(JOSTLE))" JOSTLE_DATA="$(JOSTLE_DATA)" \
	  "$(PARITY_PREFIX)/bin/python" scripts/bench/compare.py --peak $(PEAK) $(BENCH)
