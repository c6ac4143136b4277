# The fuzzers: the sanitizers' build, in which the C parsers also report the branches they take.
FUZZ ?= $(sort $(basename $(notdir $(wildcard tests/fuzz/targets/*.lua))))
FUZZ_SECONDS ?= 600
FUZZ_JOBS ?= $(shell nproc)
FUZZ_SEQUENCES ?= 10

ifdef COVERAGE
$(call object_of,$(wildcard core/io/*.c core/text/*.c core/text/*.cc core/notebook/*.c)): \
  COMMON += -fsanitize-coverage=trace-pc
OBJECTS += $(call object_of,tests/fuzz/coverage.c)
$(LIBRARY): $(OBJECTS)
endif

# The program again, with a library whose allocations a test can refuse.
REFUSING := $(BUILD)/refusing/bin/jostle
ALLOCATORS := malloc calloc realloc posix_memalign mmap _Znwm

$(BUILD)/refusing/lib/libjostle.so: $(OBJECTS) $(call object_of,tests/fuzz/refusal.cc)
	$(call link_library,$(ALLOCATORS:%=-Xlinker --wrap=%))

$(REFUSING): $(JOSTLE) $(BUILD)/refusing/lib/libjostle.so
	@mkdir -p $(@D)
	@ln -sfn ../share $(BUILD)/refusing/share
	@cp $< $@

.PHONY: refusing fuzz-build fuzz fuzz-calls fuzz-allocations

refusing: $(REFUSING)

FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_WORK := $(FUZZ_BUILD)/work

fuzz fuzz-calls fuzz-allocations: export LSAN_OPTIONS := $(LEAK_OPTIONS)
fuzz fuzz-calls fuzz-allocations: export UBSAN_OPTIONS := print_stacktrace=1

fuzz-build:
	@$(call install_packages,$(TEST_PACKAGES))
	@$(MAKE) BUILD=$(FUZZ_BUILD) OPTIMISE="$(SANITIZE)" COVERAGE=1 NVCC= ready refusing

fuzz: fuzz-build ## fuzz each parser under the sanitizers for ten minutes; FUZZ=NAME chooses
	@printf '%s\n' $(FUZZ) | xargs -n 1 -P $(FUZZ_JOBS) \
	  $(FUZZ_BUILD)/bin/jostle tests/fuzz/run.lua $(FUZZ_WORK) $(FUZZ_SECONDS)

fuzz-calls: export ASAN_OPTIONS := allocator_may_return_null=1:max_allocation_size_mb=1024
fuzz-calls: fuzz-build ## call everything public at random, with wrong arguments too
	@$(FUZZ_BUILD)/bin/jostle tests/fuzz/calls/run.lua $(FUZZ_WORK)/calls 1 $(FUZZ_SEQUENCES) 20 \
	  </dev/null >/dev/null

fuzz-allocations: fuzz-build ## refuse each allocation of some short jobs in turn
	@$(FUZZ_BUILD)/refusing/bin/jostle tests/fuzz/allocations.lua $(FUZZ_WORK)/allocations
