.PHONY: test-prometheus

# Where tests/prometheus/deps.sh unpacks the programs that this machine lacks.
PROMETHEUS_DIR ?= $(BUILD)/prometheus

test-prometheus: all ## Check the metrics and alerts with promtool, node_exporter and Prometheus
	$(Q)sh tests/prometheus/deps.sh $(abspath $(PROMETHEUS_DIR))
	$(Q)PATH="$(abspath $(PROMETHEUS_DIR))/usr/bin:$$PATH" \
		$(RUN_TESTS) $(if $(T),--only '$(T)') prometheus
