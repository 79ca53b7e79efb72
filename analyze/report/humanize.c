#include "analyze/report/humanize.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

static const char *const units[] = {
	[AS_TEXT] = "",	  [AS_COUNT] = "",     [AS_NUMBER] = "",	   [AS_SHARE] = "share",
	[AS_TIME] = "ns", [AS_SIZE] = "bytes", [AS_BANDWIDTH] = "bytes/s", [AS_FREQUENCY] = "Hz",
	[AS_RATE] = "/s", [AS_POWER] = "W",    [AS_TEMPERATURE] = "C",
};

const char *humanize_unit(enum quantity quantity)
{
	return units[quantity];
}

enum quantity humanize_quantity(const char *unit)
{
	for (size_t i = AS_SHARE; i < COUNT_OF(units); i++)
		if (!strcmp(unit, units[i]))
			return i;
	return strlen(unit) > 2 && !strcmp(unit + strlen(unit) - 2, "/s") ? AS_RATE : AS_NUMBER;
}

/* Three digits and a decimal prefix: link speeds and clocks are quoted in powers of ten. */
static struct label metric(double value, const char *unit)
{
	static const char *const prefixes[] = { "", "k", "M", "G", "T", "P", "E" };
	struct label label;
	size_t step = 0;
	int decimals;

	for (; fabs(value) >= 999.5 && step + 1 < COUNT_OF(prefixes); step++)
		value /= 1000;
	decimals = (fabs(value) < 99.95) + (fabs(value) < 9.995);
	if (!step && value == floor(value))
		decimals = 0;
	if (value != 0 && fabs(value) < 0.1)
		snprintf(label.text, sizeof(label.text), "%.2g%s%s", value, *unit ? " " : "", unit);
	else
		snprintf(label.text, sizeof(label.text), "%.*f%s%s%s", decimals, value,
			 step || *unit ? " " : "", prefixes[step], unit);
	return label;
}

struct label humanize_figure(enum quantity quantity, double value)
{
	struct label label = { "unknown" };

	if (!isfinite(value))
		return label;
	switch (quantity) {
	case AS_SHARE:
		if (value > 0 && value < 0.0005)
			return (struct label){ "<0.1 %" };
		snprintf(label.text, sizeof(label.text), "%.*f %%", value > 0 && value < 0.9995,
			 value * 100);
		return label;
	case AS_COUNT:
		snprintf(label.text, sizeof(label.text), "%.0f", value);
		return label;
	case AS_TEMPERATURE:
		snprintf(label.text, sizeof(label.text), "%.0f °C", value);
		return label;
	case AS_TIME:
		return units_time((int64_t)fmax(fmin(value, 9e18), -9e18));
	case AS_SIZE:
		return units_size(value);
	case AS_BANDWIDTH:
		return metric(value, "B/s");
	default:
		return metric(value, units[quantity]);
	}
}

const char *humanize_bar(double value, double top)
{
	static const char *const bars[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇" };

	if (value > 0)
		return bars[MAX(lround(fmin(value / top, 1) * 7), 1) - 1];
	return isnan(value) ? "·" : "_";
}

struct label humanize_offset(int64_t t_ns)
{
	int64_t ms = (t_ns + NS_PER_MS / 2) / NS_PER_MS, seconds = ms / 1000;
	struct label label;
	size_t size = sizeof(label.text), used = 0;

	if (seconds < 120 && ms != 60000) {
		snprintf(label.text, size, "%g s", (double)ms / 1000);
		return label;
	}
	if (seconds >= 3600)
		used += snprintf(label.text, size, "%" PRId64 " h", seconds / 3600);
	if (seconds % 3600)
		used += snprintf(label.text + used, size - used, used ? " %02d min" : "%d min",
				 (int)(seconds / 60 % 60));
	if (seconds % 60)
		snprintf(label.text + used, size - used, " %02d s", (int)(seconds % 60));
	return label;
}

struct label humanize_wall(const struct report *report, int64_t t_ns, const char *format)
{
	const struct wall_clock *clock = report->clocks.items;
	struct label label = { "" };
	struct tm fields;
	time_t seconds;
	size_t size;

	if (!report->clocks.count)
		return label;
	while (clock + 1 < report->clocks.items + report->clocks.count && clock[1].t_ns <= t_ns)
		clock++;
	seconds = clock->unix_ns / NS_PER_S + clock->utc_offset_s +
		  (clock->unix_ns % NS_PER_S + (t_ns - clock->t_ns)) / NS_PER_S;
	if (!gmtime_r(&seconds, &fields))
		return label;
	fields.tm_gmtoff = clock->utc_offset_s;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
	size = strftime(label.text, sizeof(label.text) - 1, format, &fields);
#pragma GCC diagnostic pop
	if (size > 2 && strstr(format, "%z")) {
		memmove(label.text + size - 1, label.text + size - 2, 3);
		label.text[size - 2] = ':';
	}
	return label;
}

struct label humanize_clock(const struct report *report, int64_t t_ns)
{
	bool one_date = !strcmp(humanize_wall(report, report->window.from_ns, "%F").text,
				humanize_wall(report, report->window.to_ns, "%F").text);

	return humanize_wall(report, t_ns, one_date ? "%T" : "%F %T");
}

struct phrase humanize_span(const struct report *report, int64_t t_ns, int64_t dt_ns)
{
	struct phrase phrase;
	const char *to = dt_ns ? " to " : "";
	int used = snprintf(phrase.text, sizeof(phrase.text), "%s%s%s", humanize_offset(t_ns).text,
			    to, dt_ns ? humanize_offset(t_ns + dt_ns).text : "");

	if (report->clocks.count)
		snprintf(phrase.text + used, sizeof(phrase.text) - used, " (%s%s%s)",
			 humanize_clock(report, t_ns).text, to,
			 dt_ns ? humanize_clock(report, t_ns + dt_ns).text : "");
	return phrase;
}

struct phrase humanize_phase(const struct report *report, const struct phase_section *phase)
{
	struct buffer text = { 0 };
	struct phrase phrase;

	buffer_printf(&text, "%s long", units_time(phase->dt_ns).text);
	if (phase->times > 1)
		buffer_printf(&text, " in %" PRId64 " parts", phase->times);
	buffer_printf(&text, ", from %s", humanize_span(report, phase->t_ns, 0).text);
	if (phase->work > 0)
		buffer_printf(&text, "; %" PRId64 " unit%s of work, %s each", phase->work,
			      plural(phase->work), units_time(phase->dt_ns / phase->work).text);
	span_copy(buffer_span(&text), phrase.text, sizeof(phrase.text));
	buffer_free(&text);
	return phrase;
}

static void list_topics(struct buffer *text, const char *lead, const struct topics *topics)
{
	for (size_t i = 0; i < topics->count; i++)
		buffer_printf(text, "%s%s%s", i ? ", " : lead, topics->items[i],
			      i + 1 < topics->count ? "" : ".");
}

void humanize_checkups(const struct report *report, struct buffer *checked,
		       struct buffer *unchecked)
{
	bool is_calm = true;

	for (size_t i = 0; i < report->findings.count; i++)
		is_calm &= report->findings.items[i].severity > SEVERITY_LIMIT;
	list_topics(checked,
		    is_calm ? "No fault or limit was found in: " : "Checked: ", &report->checked);
	if (is_calm && !report->checked.count)
		buffer_printf(checked, "This recording holds nothing that a rule could check.");
	list_topics(unchecked, "Not checked, as not measured: ", &report->unchecked);
}
