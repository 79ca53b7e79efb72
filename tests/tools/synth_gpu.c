/*
 * Writes a synthetic recording of GPU clients at 10 Hz: a model, not data from hardware.
 *
 *   synth_gpu [-d SECONDS] [-c CLIENTS] [-s SHORT_LIVED] [-t] > FILE
 *
 * Half of the clients are in amdgpu's style and half in i915's. A quarter are busy, with 10 % noise
 * and memory that changes every 2 s on average; the others run in one sample out of 200.
 * Short-lived clients come at even distances and work for 5 s each. With -t it prints the same
 * readings as plain text instead, each after a line "@ NS PID". The busy time planted in all goes
 * to stderr.
 */
#include "format/container/writer.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define INTERVAL_NS (100 * NS_PER_MS)
#define START_NS (5000 * NS_PER_S)
#define SHORT_LIFE_SAMPLES 50
#define FIRST_PID 1000

static const struct style {
	const char *driver, *device;
	const char *regions[8], *engines[5];
} styles[] = {
	{ "amdgpu",
	  "0000:03:00.0",
	  { "vram", "gtt", "cpu", "gds", "gws", "oa", "doorbell" },
	  { "gfx", "compute", "dma", "dec", "enc" } },
	{ "i915",
	  "0000:04:00.0",
	  { "local0", "system0", "stolen-local0", "stolen-system0" },
	  { "render", "video", "copy", "video-enhance", "compute" } },
};

struct client {
	int index;
	int64_t first_sample, end_sample;
	double mean_ns[2]; /* of work in a sample, on the first two engines */
	int64_t busy_ns[2], memory_kib;
	char name[40];
	struct buffer memory_text, text;
};

struct synth {
	struct writer *writer; /* NULL for plain text */
	struct record_list records;
	int64_t sample, planted_ns;
};

static void check(int r)
{
	if (r < 0) {
		fprintf(stderr, "synth_gpu: %s\n", strerror(-r));
		exit(2);
	}
}

static int64_t noisy(double mean, double deviation)
{
	double normal = sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48());

	return (int64_t)fmax(0, mean + deviation * normal);
}

static void add(struct synth *synth, unsigned kind, const char *name, struct span data)
{
	struct record record = { kind, name, data, synth->sample * INTERVAL_NS };

	check(record_list_add(&synth->records, &record));
}

/* @format gives the name, a '|' and the data. */
PRINTF(3) static void add_text(struct synth *synth, unsigned kind, const char *format, ...)
{
	char text[512], *data;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	data = strchr(text, '|');
	*data++ = '\0';
	add(synth, kind, text, span_of(data));
}

static void end_frame(struct synth *synth, unsigned source)
{
	struct frame frame = { source, .t_ns = synth->sample * INTERVAL_NS,
			       .records = record_list_get(&synth->records),
			       .count = synth->records.count };

	if (synth->writer)
		check(writer_add(synth->writer, &frame));
	record_list_clear(&synth->records);
}

static void describe_run(struct synth *synth)
{
	int64_t t_ns = synth->sample * INTERVAL_NS;
	struct buffer clock = { 0 };

	if (!synth->sample) {
		add_text(synth, RECORD_FILE, "/proc/sys/kernel/hostname|synthetic\n");
		add_text(synth, RECORD_NOTE, "recorder|interval_ns: %" PRId64 "\nsources: gpu\n",
			 INTERVAL_NS);
	}
	words_add(&clock, START_NS + t_ns);
	words_add(&clock, 1767225600 * NS_PER_S + t_ns);
	words_add(&clock, 0);
	words_add(&clock, 0);
	add(synth, RECORD_CLOCK, "clock", buffer_span(&clock));
	buffer_free(&clock);
	end_frame(synth, SOURCE_RUN);
}

static void describe_devices(struct synth *synth)
{
	for (int i = 0; i < (int)COUNT_OF(styles); i++) {
		add_text(synth, RECORD_LINK,
			 "/sys/dev/char/226:%d|../../devices/pci0000:00/%s/drm/renderD%d", 128 + i,
			 styles[i].device, 128 + i);
		add_text(synth, RECORD_LINK, "/sys/dev/char/226:%d/device|../../../%s", 128 + i,
			 styles[i].device);
		add_text(synth, RECORD_FILE, "/sys/dev/char/226:%d/device/uevent|DRIVER=%s\n",
			 128 + i, styles[i].driver);
	}
	add_text(synth, RECORD_NOTE, "scan|unreadable: 0\n");
}

static void print_size(struct buffer *text, const char *statistic, const char *region, int64_t kib)
{
	buffer_printf(text, "drm-%s-%s:\t%" PRId64 "%s\n", statistic, region,
		      kib % 1024 ? kib : kib / 1024,
		      !kib	   ? ""
		      : kib % 1024 ? " KiB"
				   : " MiB");
}

static void print_memory(struct client *client)
{
	const struct style *style = &styles[client->index % 2];
	int64_t kib[COUNT_OF(style->regions)] = { client->memory_kib, 2052 + 516 * client->index };
	struct buffer *text = &client->memory_text;

	buffer_clear(text);
	buffer_printf(text,
		      "pos:\t0\nflags:\t02100002\nmnt_id:\t26\nino:\t%d\ndrm-driver:\t%s\n"
		      "drm-client-id:\t%d\ndrm-pdev:\t%s\n",
		      1073 + client->index % 2, style->driver, 11 + 7 * client->index,
		      style->device);
	for (int i = 0; style->regions[i]; i++) {
		print_size(text, "total", style->regions[i], kib[i]);
		print_size(text, "shared", style->regions[i], 0);
		print_size(text, "active", style->regions[i], 0);
		print_size(text, "resident", style->regions[i], kib[i]);
		print_size(text, "purgeable", style->regions[i], 0);
	}
	if (style != styles) {
		buffer_printf(text, "drm-engine-capacity-video:\t2\n");
		return;
	}
	buffer_printf(text,
		      "pasid:\t%d\ndrm-memory-vram:\t%" PRId64 " KiB\ndrm-memory-gtt: \t%" PRId64
		      " KiB\ndrm-memory-cpu: \t0 KiB\namd-evicted-vram:\t0 KiB\n"
		      "amd-requested-vram:\t%" PRId64 " KiB\namd-requested-gtt:\t%" PRId64 " KiB\n",
		      32770 + client->index, kib[0], kib[1], kib[0], kib[1]);
}

static void print_client(struct client *client)
{
	const struct style *style = &styles[client->index % 2];

	check(buffer_set(&client->text, buffer_span(&client->memory_text)));
	for (size_t i = 0; i < COUNT_OF(style->engines); i++)
		buffer_printf(&client->text, "drm-engine-%s:\t%" PRId64 " ns\n", style->engines[i],
			      i < 2 ? client->busy_ns[i] : 0);
}

static void open_client(struct synth *synth, struct client *client)
{
	int pid = FIRST_PID + client->index, program = client->index % 100;
	int64_t earlier_ns = (int64_t)(1e11 * drand48());
	/* A short-lived client's process starts as the client is found, and has done no work yet.
	 */
	int64_t start_ticks =
		synth->sample ? (START_NS + synth->sample * INTERVAL_NS) / (10 * NS_PER_MS) : 100;

	add_text(synth, RECORD_FILE,
		 "/proc/%d/stat|%d (app%d) S 1 1 1 0 -1 4194304 0 0 0 0 0 0 0 0 20 0 1 0 %" PRId64
		 " 0 0\n",
		 pid, pid, program, start_ticks);
	add_text(synth, RECORD_FILE, "/proc/%d/comm|app%d\n", pid, program);
	add_text(synth, RECORD_FILE, "/proc/%d/cgroup|0::/app%d.service\n", pid, program);
	add_text(synth, RECORD_NOTE, "/proc/%d/fd/3|rdev: 226:%d\n", pid, 128 + client->index % 2);
	snprintf(client->name, sizeof(client->name), "/proc/%d/fdinfo/3", pid);
	client->busy_ns[0] = synth->sample ? 0 : earlier_ns;
	client->memory_kib = 4 * (int64_t)(2e4 + 1e5 * drand48());
	print_memory(client);
	print_client(client);
}

static void close_client(struct synth *synth, struct client *client)
{
	static const char *const files[] = { "fd/3", "fdinfo/3", "stat", "comm", "cgroup" };

	for (size_t i = 0; i < COUNT_OF(files); i++)
		add_text(synth, RECORD_GONE, "/proc/%d/%s|", FIRST_PID + client->index, files[i]);
	buffer_free(&client->memory_text);
	buffer_free(&client->text);
}

static void work(struct synth *synth, struct client *client)
{
	bool is_busy = client->mean_ns[0] > 0;

	if (!is_busy && drand48() >= 0.005)
		return;
	for (int i = 0; i < 2; i++) {
		double mean_ns = is_busy || i ? client->mean_ns[i] : 1e6;
		int64_t ns = mean_ns > 0 ? noisy(mean_ns, mean_ns / 10) : 0;

		client->busy_ns[i] += ns;
		synth->planted_ns += ns;
	}
	if (is_busy && drand48() < 0.05) {
		int64_t kib = client->memory_kib + 4 * noisy(2000, 256) - 8000;

		client->memory_kib = MAX(kib, 65536);
		print_memory(client);
	}
	print_client(client);
}

static void sample_client(struct synth *synth, struct client *client)
{
	if (synth->sample == client->end_sample) {
		close_client(synth, client);
		return;
	}
	if (synth->sample == client->first_sample)
		open_client(synth, client);
	else
		work(synth, client);
	if (synth->writer)
		add(synth, RECORD_FILE, client->name, buffer_span(&client->text));
	else
		printf("@ %" PRId64 " %d\n%s", synth->sample * INTERVAL_NS,
		       FIRST_PID + client->index, buffer_text(&client->text));
}

static struct client *plan(int lasting, int short_lived, int64_t samples)
{
	struct client *clients = calloc(lasting + short_lived + 1, sizeof(*clients));

	if (!clients)
		abort();
	for (int i = 0; i < lasting + short_lived; i++) {
		clients[i] = (struct client){ i, .end_sample = INT64_MAX };
		if (i >= lasting) {
			clients[i].first_sample = 1 + (i - lasting) * samples / short_lived;
			clients[i].end_sample = clients[i].first_sample + SHORT_LIFE_SAMPLES;
		}
		if (i * 4 < lasting || i >= lasting)
			clients[i].mean_ns[0] = 2e6 + 28e6 * drand48();
		if (i * 10 < lasting)
			clients[i].mean_ns[1] = 2e6 + 28e6 * drand48();
	}
	return clients;
}

static void generate(struct synth *synth, int lasting, int short_lived, int64_t samples)
{
	struct client *clients = plan(lasting, short_lived, samples);
	int count = lasting + short_lived, oldest = lasting;

	for (; synth->sample <= samples; synth->sample++) {
		if (synth->sample % 600 == 0 || synth->sample == samples)
			describe_run(synth);
		if (!synth->sample)
			describe_devices(synth);
		for (int i = 0; i < lasting; i++)
			sample_client(synth, &clients[i]);
		while (oldest < count && clients[oldest].end_sample < synth->sample)
			oldest++;
		for (int i = oldest; i < count && clients[i].first_sample <= synth->sample; i++)
			sample_client(synth, &clients[i]);
		end_frame(synth, SOURCE_GPU);
	}
	for (int i = 0; i < count; i++) {
		buffer_free(&clients[i].memory_text);
		buffer_free(&clients[i].text);
	}
	free(clients);
}

int main(int argc, char **argv)
{
	uint32_t seconds = 60, lasting = 20, short_lived = 0;
	struct run run = { .start_ns = START_NS };
	struct synth synth = { 0 };
	bool plain = false;
	int option;

	while ((option = getopt(argc, argv, "d:c:s:t")) != -1) {
		if (option == '?')
			return 2;
		if (option == 't')
			plain = true;
		else
			*(option == 'd'	  ? &seconds
			  : option == 'c' ? &lasting
					  : &short_lived) = (uint32_t)strtoul(optarg, NULL, 10);
	}
	/* Different loads are different runs. */
	store_le32(run.id, seconds);
	store_le32(run.id + 4, lasting);
	store_le32(run.id + 8, short_lived);
	if (!plain && !(synth.writer = writer_new(&run, writer_to_file, stdout)))
		abort();
	srand48(1);
	generate(&synth, (int)lasting, (int)short_lived, (int64_t)seconds * 10);
	if (synth.writer)
		check(writer_finish(synth.writer, true));
	writer_free(synth.writer);
	record_list_free(&synth.records);
	fprintf(stderr, "%" PRId64 "\n", synth.planted_ns);
	return fflush(stdout) ? 2 : 0;
}
