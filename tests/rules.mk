# Tests and lint. T=PATTERN picks tests by name; SAMPLES=DIR adds those that read sample files.
.PHONY: test test-programs unit-programs test-sanitize test-kernel lint format

UNITS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(filter-out %_test.c,$(wildcard tests/unit/*.c)))
TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))
SHIMS := $(patsubst %.c,$(BUILD)/%.so,$(wildcard tests/shims/*.c))
RUN_TESTS = BUILD=$(abspath $(BUILD)) SAMPLES=$(abspath $(SAMPLES)) python3 -B tests/run.py
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all

$(BUILD)/tests/unit/%.o: EXTRA_CPPFLAGS = $(shell $(PKG_CONFIG) --cflags cmocka sqlite3)

# The wrappers in tests/unit/failing_alloc.c let a test fail any one allocation.
$(UNITS): %: %.o $(UNIT_SUPPORT) $(addprefix $(BUILD)/lib,analyze.a capture.a format.a)
	$(call say,LD,$@)
	$(Q)$(LINK) $(foreach f,malloc calloc realloc strdup strndup,-Wl,--wrap=$(f)) -o $@ $^ \
		$(call libs,cmocka libzstd libdrm sqlite3) -ldl

# Companions of the tests: programs, and libraries to preload that stand in for the kernel.
$(TOOLS): %: %.o $(BUILD)/libformat.a
	$(call say,LD,$@)
	$(Q)$(LINK) -o $@ $^ $(call libs,libzstd)

$(SHIMS): $(BUILD)/%.so: %.c | $(AFTER_DEPS)
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) -I. -D_GNU_SOURCE -O2 -g -Wall -shared -fPIC -MMD -MP -o $@ $< -ldl -lm

unit-programs: $(UNITS)
test-programs: all $(UNITS) $(TOOLS) $(SHIMS)

test: test-programs ## Run the unit and command tests
	$(Q)$(RUN_TESTS) $(if $(T),--only '$(T)') unit cli

test-sanitize: ## The same under ASan and UBSan
	$(Q)SANITIZED=1 $(MAKE) test BUILD=$(BUILD)/sanitize CFLAGS='-O1 -g $(SANITIZE)'

test-kernel: test-programs ## Record on Debian's kernel drivers in QEMU
	$(Q)$(RUN_TESTS) $(if $(T),--only '$(T)') kernel

FILES ?= $(call files,format capture analyze tests,*.[ch])
# Kernel modules compile only against kernel headers; the rig builds them with warnings as errors.
# tests/nvidia needs NVIDIA's header.
# The toy source compiles only in the copy of the tree that its test makes, and is linted there.
TIDY_FILES = $(filter-out tests/toy/% tests/rig/modules/% tests/nvidia/%,$(filter %.c,$(FILES)))

format: ## Format the C code (FILES=... for some of it)
	$(Q)clang-format -i $(FILES)

lint: $(EMBEDDED) ## Check format, lint and warnings (FILES=... for some of the C code)
	$(Q)clang-format --dry-run -Werror $(FILES)
	$(Q)for file in $(filter-out tests/%,$(TIDY_FILES)); do \
		$(CC) $(OUR_CPPFLAGS) $(OUR_CFLAGS) -Werror -fsyntax-only $$file || exit; done
	$(Q)printf '%s\n' $(TIDY_FILES) | xargs -r -P "$$(nproc)" -I{} \
		clang-tidy --quiet {} -- $(OUR_CPPFLAGS) -std=gnu11 -fno-caret-diagnostics
	$(Q)shellcheck -x $(wildcard .ci/run) $(call files,$(wildcard docs packaging tests),*.sh) /dev/null -s bash -e SC2148
	$(Q)flake8 tests packaging
