# The Jupyter kernel's sockets, and the notebooks.

# A plug-in, so that only a kernel waits for ZeroMQ and its libraries to load.
NOTEBOOK_PLUGIN := $(BUILD)/lib/libjostle_notebook.so
NOTEBOOK_OBJECTS := $(call object_of,$(NOTEBOOK_SOURCES))

all: $(NOTEBOOK_PLUGIN)

$(NOTEBOOK_PLUGIN): $(NOTEBOOK_OBJECTS) | $(LIBRARY)
	@echo "  LD  $@"
	@$(CC) -shared $(OPTIMISE) $(LDFLAGS) $^ -L$(BUILD)/lib -ljostle -Wl,-rpath,'$$ORIGIN' \
	  $(shell pkg-config --libs libzmq jansson glib-2.0) -o $@

-include $(NOTEBOOK_OBJECTS:.o=.d)

NOTEBOOKS ?= $(sort $(wildcard notebooks/*.ipynb))

.PHONY: notebooks

notebooks: ready ## run the notebooks again, and save them with their output; NOTEBOOKS chooses some
	@$(call install_packages,$(DEMO_PACKAGES))
	@$(call install_tools,$(NOTEBOOK_PREFIX),$(NOTEBOOK_TOOLS))
	@JOSTLE="$(abspath $(JOSTLE))" "$(NOTEBOOK_PREFIX)/bin/python" scripts/notebooks.py $(NOTEBOOKS)
