# Installation, the source archive and the Debian packages. Honours PREFIX and DESTDIR.
.PHONY: install install-pcap-rec install-pcap-an install-data uninstall dist deb

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions
DATADIR ?= $(PREFIX)/share/pcap-an
UNITDIR ?= $(PREFIX)/lib/systemd/system

UNITS_INSTALLED := pcap-rec.service pcap-an-prometheus.service
DATA_INSTALLED := packaging/prometheus-alerts.yml $(wildcard packaging/spark/*.py)
.PHONY: $(addprefix install-,$(UNITS_INSTALLED))

install: install-pcap-rec install-pcap-an ## Install both programs (PREFIX, DESTDIR)

install-pcap-rec: install-pcap-rec.service ## Install the recorder alone, which needs no SQLite
install-pcap-an: install-pcap-an-prometheus.service install-data
install-pcap-rec install-pcap-an: install-%: $(BUILD)/%
	install -D -m 755 $< "$(DESTDIR)$(BINDIR)/$*"
	install -D -m 644 docs/man/$*.1 "$(DESTDIR)$(MANDIR)/man1/$*.1"
	install -D -m 644 packaging/completion.bash "$(DESTDIR)$(COMPLETIONDIR)/$*"

$(addprefix install-,$(UNITS_INSTALLED)): install-%: packaging/%.in
	install -d "$(DESTDIR)$(UNITDIR)"
	sed 's|@BINDIR@|$(BINDIR)|' $< >"$(DESTDIR)$(UNITDIR)/$*"
	chmod 644 "$(DESTDIR)$(UNITDIR)/$*"

install-data:
	install -D -m 644 -t "$(DESTDIR)$(DATADIR)" $(DATA_INSTALLED)

uninstall: ## Remove what install put there; recordings stay
	rm -f $(foreach unit,$(UNITS_INSTALLED),"$(DESTDIR)$(UNITDIR)/$(unit)") \
		$(foreach file,$(notdir $(DATA_INSTALLED)),"$(DESTDIR)$(DATADIR)/$(file)") \
		$(foreach program,pcap-rec pcap-an, \
		"$(DESTDIR)$(BINDIR)/$(program)" "$(DESTDIR)$(MANDIR)/man1/$(program).1" \
		"$(DESTDIR)$(COMPLETIONDIR)/$(program)")

DIST := pcap-rec-$(VERSION)

# `git stash create` names the tracked files as they are now, and prints nothing if that is HEAD.
dist: ## Pack the files that git tracks into a source archive
	@mkdir -p $(BUILD)
	tree=$$(git stash create); \
		git archive --prefix=$(DIST)/ --output=$(BUILD)/$(DIST).tar.gz $${tree:-HEAD}

# Debian's tools set the flags and call this Makefile afresh, so our variables must not reach them.
deb: dist ## Build Debian packages from that archive, in build/deb/
	rm -rf $(BUILD)/deb
	mkdir $(BUILD)/deb
	cp $(BUILD)/$(DIST).tar.gz $(BUILD)/deb/pcap-rec_$(VERSION).orig.tar.gz
	tar -xf $(BUILD)/$(DIST).tar.gz -C $(BUILD)/deb
	cd $(BUILD)/deb/$(DIST) && cp -R packaging/debian . && \
		env -u MAKEFLAGS -u BUILD -u DESTDIR dpkg-buildpackage --no-sign
	rm -rf $(BUILD)/deb/$(DIST)
