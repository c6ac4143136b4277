# The MPI plug-in, which is built when mpicc is found. `make MPICC=` leaves it out.
MPICC ?= $(shell command -v mpicc)
MPI_SOURCE := core/comm/mpi/transport.c
MPI_PLUGIN := $(BUILD)/lib/libjostle_mpi.so
MPI_SPECS ?= tests/mpi

.PHONY: mpi test-mpi

all: $(if $(MPICC),$(MPI_PLUGIN))

$(MPI_PLUGIN): $(MPI_SOURCE) core/comm/transport_internal.h kernels/sums.h kernels/types.h
	@mkdir -p $(@D)
	@echo "  MPICC $<"
	@$(MPICC) -std=c11 -I. -D_GNU_SOURCE $(CPPFLAGS) $(OPTIMISE) $(WARNINGS) $(CFLAGS) -fPIC \
	  -fvisibility=hidden -shared $(LDFLAGS) $< -o $@

# Another make builds it, since this one looked for mpicc before it was there.
mpi: ready ## install Open MPI if there is no mpicc, and build the plug-in for several processes
	@$(if $(MPICC),:,$(call install_packages,$(MPI_PACKAGES)))
	@$(MAKE) --silent $(MPI_PLUGIN)

test-mpi: mpi ## run the specs of several processes; MPI_SPECS chooses some
	@$(call install_packages,$(TEST_PACKAGES))
	@$(JOSTLE) tests/run.lua --pattern=_mpi $(MPI_SPECS)
