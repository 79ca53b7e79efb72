.PHONY: test-fleet

# Where tests/fleet/deps.sh puts Spark and DuckDB.
ENGINES_DIR ?= $(BUILD)/engines
export ENGINES_DIR

test-fleet: all ## Run the Spark job and its guide on a cluster of two workers
	$(Q)sh tests/fleet/deps.sh $(ENGINES_DIR)
	$(Q)$(RUN_TESTS) $(if $(T),--only '$(T)') fleet
