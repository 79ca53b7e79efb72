# Honours CC, CPPFLAGS, CFLAGS, LDFLAGS, PKG_CONFIG, BUILD and V=1; `make help` lists the targets.
VERSION := 1.0.0
BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-4s %s\n' $(1) $(2))

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings -Wpointer-arith \
	-Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers
OUR_CPPFLAGS = -I. -I$(BUILD) -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -D_TIME_BITS=64 \
	-DVERSION='"$(VERSION)"' $(shell $(PKG_CONFIG) --cflags libzstd libdrm)
# No fused multiply-add: answers must not depend on the processor that computes them.
OUR_CFLAGS = -std=gnu11 -pthread -ffp-contract=off -ffunction-sections -fdata-sections \
	$(WARNINGS) $(if $(WERROR),-Werror)
LINK = $(CC) -pthread $(CFLAGS) $(LDFLAGS) -Wl,--gc-sections -Wl,--as-needed
libs = $(shell $(PKG_CONFIG) --libs $(1)) -lm

files = $(sort $(shell find $(1) -name '$(2)' -type f))
objects = $(patsubst %.c,$(BUILD)/%.o,$(call files,$(1),*.c))
FORMAT := $(call objects,format)
CAPTURE := $(call objects,capture)
ANALYZE := $(call objects,analyze)
# Schemas, tables and styles stay plain files; #include "FILE.inc" gives their bytes and a NUL.
EMBEDDED := $(patsubst %,$(BUILD)/%.inc,$(foreach type,sql txt css,$(call files,format analyze,*.$(type))))

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all static deps demo clean help

all: $(BUILD)/pcap-rec $(BUILD)/pcap-an ## Build both programs

# `make deps test` must finish installing before it compiles, also under -j.
AFTER_DEPS := $(filter deps,$(MAKECMDGOALS))

$(BUILD)/%.o: %.c Makefile | $(EMBEDDED) $(AFTER_DEPS)
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(OUR_CPPFLAGS) $(EXTRA_CPPFLAGS) $(CPPFLAGS) $(OUR_CFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(ANALYZE): EXTRA_CPPFLAGS = $(shell $(PKG_CONFIG) --cflags sqlite3)
$(BUILD)/analyze/top/terminal.o $(BUILD)/analyze/top/keys.o: EXTRA_CPPFLAGS += \
	$(filter -I%,$(shell $(PKG_CONFIG) --cflags ncursesw))

$(BUILD)/%.inc: %
	@mkdir -p $(@D)
	$(Q){ od -An -v -tx1 $< | sed "s/ \(..\)/'\\\\x\1',/g"; echo 0; } >$@

$(BUILD)/libformat.a: $(FORMAT)
$(BUILD)/libcapture.a: $(filter-out %/main.o,$(CAPTURE))
$(BUILD)/libanalyze.a: $(filter-out %/main.o,$(ANALYZE))
$(BUILD)/%.a:
	$(Q)rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/pcap-rec: $(CAPTURE) $(BUILD)/libformat.a
	$(call say,LD,$@)
	$(Q)$(LINK) -o $@ $^ $(call libs,libzstd libdrm) -ldl

$(BUILD)/pcap-an: $(ANALYZE) $(BUILD)/libformat.a
	$(call say,LD,$@)
	$(Q)$(LINK) -o $@ $^ $(call libs,libzstd sqlite3 ncursesw)

static: $(BUILD)/pcap-rec-static ## Build the recorder as one file to copy to a device
# A static program cannot load NVIDIA's library, so it gets a loader that says so.
LOADER := capture/sources/nvidia/library
$(BUILD)/$(LOADER)-static.o: $(LOADER).c $(BUILD)/$(LOADER).o
	$(call say,CC,$<)
	$(Q)$(CC) $(OUR_CPPFLAGS) -DSTATIC_RECORDER $(CPPFLAGS) $(OUR_CFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/pcap-rec-static: $(subst $(LOADER).o,$(LOADER)-static.o,$(CAPTURE)) $(BUILD)/libformat.a
	$(call say,LD,$@)
	$(Q)$(LINK) -static -s -o $@ $^ $(call libs,--static libzstd libdrm)

deps: ## Install what is missing to build, demonstrate and test
	$(Q)sh packaging/deps.sh

demo: all ## Record this machine, then analyze the bundled recordings
	$(Q)PATH="$(abspath $(BUILD)):$$PATH" sh docs/demo.sh

clean: ## Remove all that was built
	rm -rf $(BUILD)

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(filter-out %.d,$(MAKEFILE_LIST)) | expand -t 16

include $(wildcard tests/rules.mk tests/*/rules.mk packaging/install.mk)
-include $(shell find $(BUILD) -name '*.d' -type f 2>/dev/null)
