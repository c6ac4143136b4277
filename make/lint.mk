# Formatters, linters and type checkers.
sources_named = $(sort $(shell find $(2) -name '$(1)'))
C_FILES = $(foreach name,*.c *.cc *.cu *.h,$(call sources_named,$(name),core examples kernels scripts tests))
LUA_FOLDERS := lua notebooks scripts tests
TYPED_PYTHON = $(call sources_named,*.py,scripts)
LINT_BIN := $(LINT_PREFIX)/bin
LINT_BUILD := $(BUILD)/lint

TIDY := $(addprefix tidy/,$(LIBRARY_SOURCES) $(SIMD_SOURCES) $(HOST_SOURCES) \
  $(NOTEBOOK_SOURCES) $(EMULATOR_SOURCES) $(if $(MPICC),$(MPI_SOURCE)))
LINTS := lint-format lint-lua lint-lua-types lint-python lint-warnings lint-tidy

.PHONY: lint lint-tools format $(LINTS) $(TIDY)

lint-tools:
	@$(call install_packages,$(BUILD_PACKAGES) $(LINT_PACKAGES))
	@$(call install_tools,$(LINT_PREFIX),$(LINT_TOOLS))

lint: lint-tools ## check formatting, warnings and types in C, Lua and Python
	@$(MAKE) --silent --keep-going --output-sync $(IN_PARALLEL) $(LINTS)
	@echo "lint found nothing"

format: lint-tools ## format C, Lua and Python in place
	@clang-format -i $(C_FILES)
	@"$(LINT_BIN)/stylua" $(LUA_FOLDERS)
	@"$(LINT_BIN)/ruff" format --quiet .

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)
	@"$(LINT_BIN)/stylua" --check $(LUA_FOLDERS)
	@"$(LINT_BIN)/ruff" format --quiet --check .

lint-lua:
	@luacheck --quiet --no-color $(LUA_FOLDERS)

# Its report is mostly a progress bar, so it is shown only on failure.
lint-lua-types:
	@mkdir -p $(LINT_BUILD)
	@"$(LINT_BIN)/lua-language-server" --check=. --checklevel=Warning \
	  --logpath="$(abspath $(LINT_BUILD))/luals" --metapath="$(abspath $(LINT_BUILD))/luals-meta" \
	  > $(LINT_BUILD)/luals.txt || { sed 's/.*\r//' $(LINT_BUILD)/luals.txt; exit 1; }

lint-python:
	@"$(LINT_BIN)/ruff" check --quiet .
	@$(if $(TYPED_PYTHON),"$(LINT_BIN)/mypy" $(TYPED_PYTHON))

lint-warnings:
	@$(MAKE) BUILD=$(LINT_BUILD) WERROR=-Werror NVCC= all emulated

lint-tidy: $(TIDY)

WIDEST_SET := $(lastword $(INSTRUCTION_SETS))
tidy/kernels/cpu/simd/%: FILE_FLAGS := -DJO_SET=$(WIDEST_SET) $(SIMD_FLAGS_$(WIDEST_SET))

tidy/$(MPI_SOURCE): FILE_FLAGS = $(patsubst -I%,-isystem %,$(shell $(MPICC) --showme:compile))

$(TIDY): tidy/%:
	@clang-tidy --quiet $* -- $(if $(filter %.cc,$*),-std=c++17,-std=c11) $(PREPROCESS) -fopenmp \
	  -fno-caret-diagnostics $(FILE_FLAGS)
