#include "analyze/base/wall_time.h"

#include "format/base/macros.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Takes a number of 1 to @digits digits from @text. Fails if it is greater than @most. */
static bool take_number(struct span *text, size_t digits, int most, int *number)
{
	size_t taken = 0;

	for (*number = 0; taken < digits && text->size && *text->data >= '0' && *text->data <= '9';
	     taken++) {
		*number = *number * 10 + (*text->data - '0');
		span_skip(text, 1);
	}
	return taken && *number <= most;
}

static bool take_date(struct span *text, int64_t *ns)
{
	struct span rest = *text;
	int year, month, day;
	struct tm date;

	if (!take_number(&rest, 4, 2100, &year) || year < 1969 || !span_eat(&rest, "-") ||
	    !take_number(&rest, 2, 12, &month) || !span_eat(&rest, "-") ||
	    !take_number(&rest, 2, 31, &day))
		return false;
	date = (struct tm){ .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day };
	*ns = timegm(&date) * NS_PER_S;
	if (!span_eat(&rest, "T") && !span_eat(&rest, "t"))
		rest = span_trim(rest);
	*text = rest;
	return date.tm_mday == day && date.tm_mon == month - 1;
}

static bool take_seconds(struct span *text, struct wall_time *time)
{
	int number;

	if (!take_number(text, 2, 59, &number))
		return false;
	time->precision_ns = NS_PER_S;
	time->ns += number * NS_PER_S;
	if (!span_eat(text, "."))
		return true;
	while (time->precision_ns > 1 && take_number(text, 1, 9, &number)) {
		time->precision_ns /= 10;
		time->ns += number * time->precision_ns;
	}
	return true;
}

static bool parse_zone(struct span text, struct wall_time *time)
{
	int sign, hours, minutes = 0;

	time->has_zone = text.size;
	if (!text.size || span_is_nocase(text, "Z") || span_is_nocase(text, "UTC"))
		return true;
	sign = span_eat(&text, "+") ? 1 : -span_eat(&text, "-");
	if (!sign || !take_number(&text, 2, 23, &hours))
		return false;
	if ((span_eat(&text, ":") || text.size) && !take_number(&text, 2, 59, &minutes))
		return false;
	time->utc_offset_s = sign * (hours * 3600 + minutes * 60);
	return !text.size;
}

bool wall_time_parse(struct span text, struct wall_time *time)
{
	int hours, minutes;

	*time = (struct wall_time){ .precision_ns = NS_PER_MINUTE };
	text = span_trim(text);
	time->has_date = text.size > 4 && text.data[4] == '-' && !memchr(text.data, ':', 4);
	if ((time->has_date && !take_date(&text, &time->ns)) ||
	    !take_number(&text, 2, 23, &hours) || !span_eat(&text, ":") ||
	    !take_number(&text, 2, 59, &minutes))
		return false;
	time->ns += hours * NS_PER_HOUR + minutes * NS_PER_MINUTE;
	if (span_eat(&text, ":") && !take_seconds(&text, time))
		return false;
	return parse_zone(span_trim(text), time);
}

struct label wall_time_label(int64_t unix_ns, int64_t utc_offset_s)
{
	time_t seconds = unix_ns / NS_PER_S + utc_offset_s;
	int minutes = abs((int)(utc_offset_s / 60 % 1440));
	struct label label;
	struct tm local;
	size_t size;

	size = strftime(label.text, sizeof(label.text), "%F %T", gmtime_r(&seconds, &local));
	snprintf(label.text + size, sizeof(label.text) - size, "%c%02d:%02d",
		 utc_offset_s < 0 ? '-' : '+', minutes / 60, minutes % 60);
	return label;
}
