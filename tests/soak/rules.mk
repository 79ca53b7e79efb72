.PHONY: test-soak

test-soak: test-programs ## Record and import two million samples, watching memory and descriptors
	$(Q)$(RUN_TESTS) soak
