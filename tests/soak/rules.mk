.PHONY: test-soak

test-soak: test-programs ## Record, import and follow long runs, watching memory and descriptors
	$(Q)$(RUN_TESTS) $(if $(T),--only '$(T)') soak
