#include "analyze/sources/gpu/model/identity.h"

#include "format/gpu/driver_quirks.h"

/* As uevent prints the ids. Naming single models would take a table that is never up to date. */
static const struct {
	const char *id_start, *name;
} pci_vendors[] = {
	{ "1002:", "AMD" },
	{ "1022:", "AMD" },
	{ "10DE:", "NVIDIA" },
	{ "8086:", "Intel" },
};

static void describe_pci_id(struct span id, struct buffer *model)
{
	const char *vendor = "PCI";

	for (size_t i = 0; i < COUNT_OF(pci_vendors); i++) {
		struct span rest = id;

		if (span_eat(&rest, pci_vendors[i].id_start))
			vendor = pci_vendors[i].name;
	}
	buffer_printf(model, "%s %.*s", vendor, (int)id.size, id.data);
}

/* Leaves @model empty if the recording does not tell. */
static void find_model(const struct snapshot *snapshot, struct gpu_node node, struct buffer *model)
{
	struct span product =
		snapshot_data(snapshot, RECORD_FILE, "/sys/dev/char/%u:%u/device/product_name",
			      node.major, node.minor);
	struct span pci_id = gpu_node_uevent(snapshot, node, "PCI_ID=");

	if (product.size && span_trim(product).size)
		buffer_set(model, span_trim(product));
	else if (pci_id.size)
		describe_pci_id(pci_id, model);
	else if (!driver_quirks_find(gpu_node_driver(snapshot, node))->gpu_folder)
		buffer_set(model, gpu_node_uevent(snapshot, node, "OF_COMPATIBLE_0="));
}

void gpu_identity_store(struct gpu *gpu, const char *device, struct gpu_node node)
{
	struct buffer model = { 0 };

	find_model(gpu->step->snapshot, node, &model);
	db_run(gpu->import->db,
	       "INSERT OR REPLACE INTO stored_gpu_devices (recording, device, driver, model)"
	       " VALUES (?, ?, nullif(?, ''), nullif(?, ''))",
	       INT(gpu->import->recording), TEXT(device),
	       SPAN(gpu_node_driver(gpu->step->snapshot, node)), TEXT(buffer_text(&model)));
	buffer_free(&model);
}
