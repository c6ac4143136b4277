# Installing into a prefix, as a Debian package, and as a rock.
PREFIX ?= /usr/local
DEB_FOLDER ?= $(BUILD)

.PHONY: install uninstall deb rock-files

# The GPU may be on another machine than the one that builds, so nvcc is used wherever it is found.
install deb rock-files: GPU_PRESENT := yes
# Paths reach the scripts through the environment, where they need no quoting.
install deb rock-files: export BUILD := $(BUILD)
install deb rock-files: export HEADERS := $(sort $(PUBLIC_HEADERS))
install uninstall rock-files: export PREFIX := $(PREFIX)
install uninstall: export DESTDIR := $(DESTDIR)

install: ready ## build, and install under PREFIX, by default /usr/local; DESTDIR stages it
	@scripts/package/prefix.sh install

uninstall: ## remove what was installed under PREFIX
	@scripts/package/prefix.sh uninstall

deb: ready ## build a Debian package for this system's release
	@$(call install_packages,$(DEB_PACKAGES))
	@scripts/package/deb.sh "$(DEB_FOLDER)"

# For the rockspec, whose PREFIX is the rock's own folder.
rock-files: ready
	@scripts/package/rock.sh
