.PHONY: nvml-header

# Where conda-forge's cuda-nvml-dev is installed. Without it, the tests against it are skipped.
NVML_DIR ?= $(BUILD)/nvml
test: export NVML_PREFIX = $(abspath $(NVML_DIR))

nvml-header: ## Install NVIDIA's header and stub library in NVML_DIR, for `make test`
	$(Q)sh tests/nvidia/deps.sh $(NVML_DIR)
