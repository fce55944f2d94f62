/* Deadlines are absolute: milliseconds since the machine booted. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define NO_DEADLINE INT64_MAX
#define CLOCK_TEXT_SIZE 32

int64_t clock_now_ms(void);
/* The time left, never negative, as poll() takes it. */
int clock_left_ms(int64_t deadline_ms);
/* The deadline of one attempt: timeout_ms from now, or deadline_ms if that is sooner. */
int64_t clock_within(int64_t timeout_ms, int64_t deadline_ms);
/* For a loop that sleeps until *wake_ms: makes that no later than time_ms. */
void clock_wake_by(int64_t *wake_ms, int64_t time_ms);
/* If it has not, the loop will wake then. */
bool clock_has_come(int64_t time_ms, int64_t *wake_ms);
void clock_sleep_ms(int64_t duration_ms);

/* RFC 3339 in UTC, to the second. */
void clock_format_utc(time_t when, char ret[CLOCK_TEXT_SIZE]);
bool clock_parse_utc(const char *text, time_t *ret);
