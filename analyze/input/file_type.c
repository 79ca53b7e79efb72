#include "analyze/input/file_type.h"

#include "analyze/db/schema.h"
#include "format/container/layout.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define SQLITE_MAGIC "SQLite format 3"
#define APPLICATION_ID_OFFSET 68

#define PACKETS                                                                         \
	"is a network packet capture; pcap-an is for GPU and PCIe recordings, not for " \
	"network packets (try Wireshark or tcpdump)"
#define PACKED "is compressed or an archive; unpack it first"
#define UTF16 "is UTF-16 text; save it as UTF-8"
#define MANGLED "is a recording whose line ends were converted; copy it again as a binary file"

static const struct {
	const char *start, *complaint;
} foreign[] = {
	{ "\xd4\xc3\xb2\xa1", PACKETS },
	{ "\xa1\xb2\xc3\xd4", PACKETS },
	{ "\x4d\x3c\xb2\xa1", PACKETS },
	{ "\xa1\xb2\x3c\x4d", PACKETS },
	{ "\x0a\x0d\x0d\x0a", PACKETS },
	{ "\x1f\x8b", PACKED },
	{ "\x28\xb5\x2f\xfd", PACKED },
	{ "\xfd\x37zXZ", PACKED },
	{ "PK\x03\x04", PACKED },
	{ "\xff\xfe", UTF16 },
	{ "\xfe\xff", UTF16 },
	{ "\x89PCREC\n\x01", MANGLED },
	{ "\x89PCREC\r\r\n", MANGLED },
	{ "PERFILE2", "is a perf.data file; record with pcap-rec -e instead" },
	{ SQLITE_MAGIC, "is an SQLite database, but not one that pcap-an import made" },
};

static bool starts_with(struct span head, const char *start)
{
	return span_eat(&head, start);
}

static const char *foreign_complaint(struct span head)
{
	for (size_t i = 0; i < COUNT_OF(foreign); i++)
		if (starts_with(head, foreign[i].start))
			return foreign[i].complaint;
	return NULL;
}

enum file_type file_type_of(struct span head)
{
	struct span text = head;

	if (starts_with(head, CHUNK_MAGIC))
		return FILE_RECORDING;
	if (starts_with(head, SQLITE_MAGIC) && head.size >= APPLICATION_ID_OFFSET + 4 &&
	    __builtin_bswap32(load_le32(head.data + APPLICATION_ID_OFFSET)) ==
		    DATABASE_APPLICATION_ID)
		return FILE_DATABASE;
	if (foreign_complaint(head))
		return FILE_FOREIGN;
	span_eat(&text, "\xef\xbb\xbf");
	do
		text = span_trim(text);
	while (span_eat(&text, "\xc2\xa0"));
	if (!head.size || memchr(head.data, '\0', head.size))
		return FILE_UNKNOWN;
	return !text.size || strchr("#@", text.data[0]) ? FILE_TEXT : FILE_UNKNOWN;
}

enum file_type file_type_at(const char *path)
{
	char head[FILE_HEAD_SIZE];
	struct stat status;
	ssize_t size;
	int fd;

	if (!strcmp(path, "-") || stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
	    (fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		return FILE_UNKNOWN;
	size = read(fd, head, sizeof(head));
	close(fd);
	return file_type_of((struct span){ head, MAX(size, 0) });
}

const char *file_type_complaint(struct span head)
{
	bool is_text = !memchr(head.data, '\0', head.size);

	if (!head.size)
		return "is empty";
	if (file_type_of(head) == FILE_DATABASE)
		return "is a database, where a recording is needed; a database is read alone, by "
		       "name, and only by report, sql, export, diff and check";
	if (foreign_complaint(head))
		return foreign_complaint(head);
	if (!memcmp(head.data, CHUNK_MAGIC, MIN(head.size, CHUNK_MAGIC_SIZE)))
		return "is a recording, but cut short or damaged before its first sample";
	if (is_text && memmem(head.data, head.size, "\033[", 2))
		return "is text with a terminal's colour codes; save it without them";
	if (!is_text && memmem(head.data, head.size, "@sample", 7))
		return "looks like the text form, but has NUL bytes; remove them";
	if (is_text && memmem(head.data, head.size, "drm-", 4))
		return "holds fdinfo text but does not start as the text form does; put the lines "
		       "'@sample TIME' and '@fdinfo PID' above each reading, and '#' before other words";
	return "is not a recording: neither a .pcrec file nor its text form";
}
