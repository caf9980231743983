# `make install` and `make uninstall` take PREFIX and DESTDIR. `make dist` writes a source tarball
# and `make deb` a Debian package, both into build/dist.

PREFIX     ?= /usr/local
BINDIR     ?= $(PREFIX)/bin
DATADIR    ?= $(PREFIX)/share
UNITDIR    ?= $(PREFIX)/lib/systemd/system
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),,$(PREFIX))/etc

SHAREDIR         = $(DATADIR)/profrelay
DOCDIR           = $(DATADIR)/doc/profrelay
INSTALLED_CONFIG = $(DESTDIR)$(SYSCONFDIR)/profrelay/config.yaml
JSON_SCHEMA      = $(dir $(BINARY))config.schema.json

# SOURCE=DESTINATION of each text file.
INSTALLED_TEXTS = \
    systemd/profrelay.service=$(UNITDIR)/profrelay.service \
    systemd/profrelay.socket=$(UNITDIR)/profrelay.socket \
    systemd/process-context.conf=$(SHAREDIR)/process-context.conf \
    packaging/profrelay.1=$(DATADIR)/man/man1/profrelay.1 \
    packaging/profrelay.bash=$(DATADIR)/bash-completion/completions/profrelay \
    $(foreach file,$(wildcard config/*.yaml monitoring/*),$(file)=$(SHAREDIR)/$(file)) \
    $(foreach file,CHANGELOG.md $(wildcard docs/*.md),$(file)=$(DOCDIR)/$(notdir $(file)))

# The sources name the paths of the Debian package. The changelog moves in among the manual's pages.
RELOCATE = sed -e 's|/usr/bin/profrelay|$(BINDIR)/profrelay|g' \
               -e 's|/usr/share/profrelay|$(SHAREDIR)|g' -e 's|/usr/share/doc/profrelay|$(DOCDIR)|g' \
               -e 's|/etc/profrelay|$(SYSCONFDIR)/profrelay|g' -e 's|@VERSION@|$(VERSION)|g' \
               -e 's|](docs/|](|g' -e 's|\.\./CHANGELOG|CHANGELOG|g'

RELEASE := profrelay-$(VERSION)
TARBALL := build/dist/$(RELEASE).tar.gz

# An unpacked tarball has no history, and may lie inside another project's.
LIST_SOURCES = $(if $(wildcard .git),git ls-files,find . -path ./build -prune -o -type f -printf '%P\n')
RELEASE_TIME = $(or $(SOURCE_DATE_EPOCH),$(shell $(if $(wildcard .git),git log -1 --format=%ct,stat -c %Y VERSION)))

DEB_PACKAGES   := debhelper build-essential
DEB_MAINTAINER ?= The profrelay maintainers <profrelay@example.org>
DEB_TREE       := build/deb/$(RELEASE)

.PHONY: install uninstall dist deb build-setup dist-setup

# What `make setup` installs, without what only the tests need.
build-setup:
	$(call install_packages,$(BUILD_PACKAGES))

$(JSON_SCHEMA): $(BINARY)
	$(BINARY) components --schema >$@

install: $(BINARY) $(JSON_SCHEMA)
	install -D -m 755 $(BINARY) '$(DESTDIR)$(BINDIR)/profrelay'
	install -D -m 755 $(INDEXER) '$(DESTDIR)$(BINDIR)/profrelay-index'
	install -D -m 644 $(JSON_SCHEMA) '$(DESTDIR)$(SHAREDIR)/config.schema.json'
	@set -e; for pair in $(INSTALLED_TEXTS); do \
	    target='$(DESTDIR)'$${pair#*=}; echo "install $$target"; \
	    $(RELOCATE) $${pair%%=*} | install -D -m 644 /dev/stdin "$$target"; \
	done
	@if [ -e '$(INSTALLED_CONFIG)' ]; then echo 'keeping $(INSTALLED_CONFIG)'; \
	else install -v -D -m 644 '$(DESTDIR)$(SHAREDIR)/config/default.yaml' '$(INSTALLED_CONFIG)'; fi

# A configuration that was edited stays, and so do the queues.
uninstall:
	@if cmp -s '$(DESTDIR)$(SHAREDIR)/config/default.yaml' '$(INSTALLED_CONFIG)'; then rm -v '$(INSTALLED_CONFIG)'; fi
	@rm -fv '$(DESTDIR)$(BINDIR)/profrelay' '$(DESTDIR)$(BINDIR)/profrelay-index' \
	    '$(DESTDIR)$(SHAREDIR)/config.schema.json'
	@for pair in $(INSTALLED_TEXTS); do rm -fv '$(DESTDIR)'$${pair#*=}; done
	@for folder in $(addprefix $(SHAREDIR)/,config monitoring) $(SHAREDIR) $(DOCDIR) $(SYSCONFDIR)/profrelay; do \
	    [ ! -d '$(DESTDIR)'$$folder ] || rmdir --ignore-fail-on-non-empty '$(DESTDIR)'$$folder; \
	done

# A clone's list of files and its date come from git.
dist-setup:
	$(call install_packages,$(if $(wildcard .git),$(if $(shell command -v git),,git)))

dist: dist-setup
	@mkdir -p build/dist
	@$(LIST_SOURCES) >build/dist/files
	@LC_ALL=C sort build/dist/files | tar -c -I 'gzip -9n' -f $(TARBALL) --transform 's|^|$(RELEASE)/|S' \
	    --owner=0 --group=0 --numeric-owner --mode=u+w,go=u-w --mtime=@$(RELEASE_TIME) -T -
	@rm build/dist/files
	@echo $(TARBALL)

# Built from the tarball, with Debian's own compiler flags.
deb: dist
	$(call install_packages,$(DEB_PACKAGES) $(BUILD_PACKAGES))
	@rm -rf build/deb && mkdir -p build/deb && tar -xf $(TARBALL) -C build/deb
	@cp -r $(DEB_TREE)/packaging/debian $(DEB_TREE)/debian
	@sed -i -e 's|@VERSION@|$(VERSION)|' -e 's|@MAINTAINER@|$(DEB_MAINTAINER)|' \
	    -e "s|@DATE@|$$(date -Ru -d @$(RELEASE_TIME))|" \
	    -e 's|@BUILD_PACKAGES@|$(foreach name,$(filter-out gcc libc6-dev,$(BUILD_PACKAGES)),$(name),)|' \
	    $(DEB_TREE)/debian/control $(DEB_TREE)/debian/changelog
	cd $(DEB_TREE) && env -u MAKEFLAGS -u MAKELEVEL -u VARIANT dpkg-buildpackage --build=binary --no-sign
	@mv build/deb/*.deb build/dist && ls build/dist/profrelay*_$(VERSION)_*.deb
