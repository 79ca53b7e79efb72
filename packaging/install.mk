# Installation, the source archive and the Debian packages. Honours PREFIX and DESTDIR.
.PHONY: install install-pcap-rec install-pcap-an install-service uninstall dist deb

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions
UNITDIR ?= $(PREFIX)/lib/systemd/system

install: install-pcap-rec install-pcap-an ## Install both programs (PREFIX, DESTDIR)

install-pcap-rec: install-service ## Install the recorder alone, which needs no SQLite
install-pcap-rec install-pcap-an: install-%: $(BUILD)/%
	install -D -m 755 $< "$(DESTDIR)$(BINDIR)/$*"
	install -D -m 644 docs/man/$*.1 "$(DESTDIR)$(MANDIR)/man1/$*.1"
	install -D -m 644 packaging/completion.bash "$(DESTDIR)$(COMPLETIONDIR)/$*"

install-service:
	install -d "$(DESTDIR)$(UNITDIR)"
	sed 's|@BINDIR@|$(BINDIR)|' packaging/pcap-rec.service.in >"$(DESTDIR)$(UNITDIR)/pcap-rec.service"
	chmod 644 "$(DESTDIR)$(UNITDIR)/pcap-rec.service"

uninstall: ## Remove what install put there; recordings stay
	rm -f "$(DESTDIR)$(UNITDIR)/pcap-rec.service" $(foreach program,pcap-rec pcap-an, \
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
