# Each tests/fuzz/NAME.c is a libFuzzer target, started from tests/fuzz/seeds/NAME.
# T=PATTERN picks targets. What a run learns, and any input that fails, stays in $(BUILD)/fuzz
# or $(BUILD)/fuzz-short.
.PHONY: fuzz fuzz-short fuzz-run

FUZZ_CC ?= clang
FUZZ_SECONDS ?= 600
FUZZ_NAMES := $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZERS := $(FUZZ_NAMES:%=$(BUILD)/tests/fuzz/%)
FUZZ_MAKE = $(MAKE) --no-print-directory fuzz-run BUILD=$(BUILD)/$@ CC=$(FUZZ_CC) \
	CFLAGS='$(1) -gline-tables-only -fsanitize=fuzzer-no-link $(SANITIZE)'

fuzz: | $(AFTER_DEPS) ## Fuzz each target for FUZZ_SECONDS
	$(Q)+$(call FUZZ_MAKE,-O1) FUZZ_OPTIONS='-max_total_time=$(FUZZ_SECONDS)'

fuzz-short: | $(AFTER_DEPS) ## A short pass with a fixed seed
	$(Q)+$(call FUZZ_MAKE,-O0) FUZZ_OPTIONS='-seed=1 -runs=20000 -max_total_time=2'

fuzz-run: $(patsubst %,fuzz-run-%,$(if $(T),$(shell printf '%s\n' $(FUZZ_NAMES) | grep -E '$(T)'),$(FUZZ_NAMES)))

$(FUZZERS:=.o): EXTRA_CPPFLAGS = $(shell $(PKG_CONFIG) --cflags sqlite3)
$(FUZZERS:=.o): WARNINGS += -Wno-missing-prototypes

$(FUZZERS): %: %.o $(BUILD)/libanalyze.a $(BUILD)/libformat.a
	$(call say,LD,$@)
	$(Q)$(LINK) -fsanitize=fuzzer -o $@ $^ $(call libs,libzstd sqlite3)

$(FUZZ_NAMES:%=fuzz-run-%): fuzz-run-%: $(BUILD)/tests/fuzz/%
	@mkdir -p $(BUILD)/corpus/$*
	$(Q)$< $(FUZZ_OPTIONS) -timeout=30 -close_fd_mask=3 -artifact_prefix=$(BUILD)/$*- \
		$(BUILD)/corpus/$* $(wildcard tests/fuzz/seeds/$*) >$(BUILD)/$*.log 2>&1 || \
		{ tail -n 60 $(BUILD)/$*.log; echo "FAIL fuzz $*"; exit 1; }
	@echo "ok   fuzz $*: $$(tail -n 1 $(BUILD)/$*.log)"
