// SPDX-License-Identifier: GPL-2.0
/*
 * Tests of pmu_counter.h on a Cortex-A9, as root. Each count is of a loop of known length.
 * It prints TAP results.
 */

#include <glob.h>
#include <libgen.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "pmu_counter.h"

#define EVENT_COUNTERS	6
#define WORK		20000000

#define require(condition) ({						\
	if (!(condition)) {						\
		printf("# line %d: %s\n", __LINE__, #condition);	\
		exit(1);						\
	}								\
})

static const struct perf_event_attr instructions = { .config = PERF_COUNT_HW_INSTRUCTIONS };
/* Software increments, of which there are none. */
static const struct perf_event_attr nothing = { .type = PERF_TYPE_RAW };

static void report(const char *name, bool passed)
{
	printf("%sok - header: %s\n", passed ? "" : "not ", name);
}

static void spin(uint32_t length)
{
	uint32_t turns = length / 2;

	__asm__ volatile("1: subs %0, #1; bne 1b" : "+r"(turns) : : "cc");
}

static uint64_t count_of(const struct pmu_counter *counter)
{
	uint64_t count;

	require(!pmu_counter_read(counter, &count));
	return count;
}

/* Whether a count is the work's, to within 2% for the ticks. */
static bool is_work(uint64_t count)
{
	if (count >= WORK && count < WORK + WORK / 50)
		return true;
	printf("# counted %llu of %d\n", (unsigned long long)count, WORK);
	return false;
}

static int open_plainly(struct perf_event_attr attr, int pid, int cpu)
{
	int fd;

	attr.size = sizeof(attr);
	fd = syscall(SYS_perf_event_open, &attr, pid, cpu, -1, 0);
	require(fd >= 0);
	return fd;
}

/* Those that open count all the work, though other events want their counters. */
static void more_than_fit(void)
{
	int rivals[] = { open_plainly(instructions, 0, -1), open_plainly(instructions, -1, 0) };
	struct pmu_counter counters[EVENT_COUNTERS + 2];
	uint64_t before[EVENT_COUNTERS + 2];
	bool passed;
	int opened = 0;

	while (opened < EVENT_COUNTERS + 2 && !pmu_counter_open(&counters[opened], instructions))
		opened++;
	passed = opened == EVENT_COUNTERS && errno == EBUSY;
	for (int i = 0; i < opened; i++)
		before[i] = count_of(&counters[i]);
	spin(WORK);
	for (int i = 0; i < opened; i++)
		before[i] = count_of(&counters[i]) - before[i];
	for (int i = 0; i < opened; i++) {
		passed &= is_work(before[i]);
		pmu_counter_close(&counters[i]);
	}
	close(rivals[0]);
	close(rivals[1]);
	report("eight counters: six are whole, and the seventh is refused", passed);
}

/* A CPU's pinned events come before a task's. An inherited event is not pinned at all. */
static void lost_counter(bool inherit)
{
	struct perf_event_attr attr = instructions, rival = instructions;
	int rivals[EVENT_COUNTERS];
	struct pmu_counter counter;
	uint64_t count;

	attr.inherit = inherit;
	require(!pmu_counter_open(&counter, attr));
	rival.pinned = 1;
	for (int i = 0; i < EVENT_COUNTERS; i++)
		rivals[i] = open_plainly(rival, -1, 0);
	spin(WORK / 10);
	for (int i = 0; i < EVENT_COUNTERS; i++)
		close(rivals[i]);
	usleep(20000);
	report(inherit ? "an inherited count with a gap fails" : "a count with a gap fails",
	       pmu_counter_read(&counter, &count) == -1 && errno == EBUSY);
	pmu_counter_close(&counter);
}

static struct pmu_counter in_handler;
static atomic_int signals;

static void read_in_handler(int number)
{
	count_of(&in_handler);
	signals++;
}

/* One counter stands still and the other runs, so a read of the wrong one shows. */
static void interrupted_reads(void)
{
	struct itimerval often = { { 0, 311 }, { 0, 311 } }, never = {};
	struct pmu_counter still;
	int wrong = 0;

	require(!pmu_counter_open(&still, nothing));
	require(!pmu_counter_open(&in_handler, instructions));
	signal(SIGALRM, read_in_handler);
	setitimer(ITIMER_REAL, &often, NULL);
	while (signals < 1000)
		wrong += count_of(&still) != 0;
	setitimer(ITIMER_REAL, &never, NULL);
	printf("# %d wrong reads in %d signals\n", wrong, signals);
	report("a read in a signal handler spoils none", !wrong);
	pmu_counter_close(&still);
	pmu_counter_close(&in_handler);
}

static void move_to(int cpu)
{
	unsigned long mask = 1 << cpu;

	require(!syscall(SYS_sched_setaffinity, 0, sizeof(mask), &mask));
}

static atomic_bool finished;

/* The thread's own counter has the same number as the other's, on another CPU. */
static void *read_as_stranger(void *still)
{
	struct pmu_counter own;
	uintptr_t wrong = 0;

	move_to(1);
	require(!pmu_counter_open(&own, instructions));
	for (int i = 0; i < 100; i++)
		wrong += count_of(still) != 0;
	pmu_counter_close(&own);
	finished = true;
	return (void *)wrong;
}

static void another_thread(void)
{
	struct pmu_counter still;
	pthread_t thread;
	void *wrong;

	require(!pmu_counter_open(&still, nothing));
	require(!pthread_create(&thread, NULL, read_as_stranger, &still));
	while (!finished)
		spin(1000);
	pthread_join(thread, &wrong);
	report("another thread reads the opener's count", !wrong);
	pmu_counter_close(&still);
}

static sigjmp_buf trapped;

static void leave_trap(int number)
{
	siglongjmp(trapped, 1);
}

static bool bare_read_traps(void)
{
	bool traps = true;

	signal(SIGILL, leave_trap);
	if (!sigsetjmp(trapped, 1)) {
		__asm__ volatile("mrc p15, 0, r0, c9, c13, 0" : : : "r0");
		traps = false;
	}
	signal(SIGILL, SIG_DFL);
	return traps;
}

static void write_file(const char *directory, const char *name, const char *text)
{
	char path[256];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	file = fopen(path, "w");
	require(file && fputs(text, file) >= 0 && !fclose(file));
}

static void set_access(const char *setting)
{
	write_file("/proc/sys/kernel", "perf_user_access", setting);
}

static void closed_access(void)
{
	struct pmu_counter counter;
	uint64_t before;

	require(!pmu_counter_open(&counter, instructions));
	set_access("0");
	before = count_of(&counter);
	spin(WORK);
	report("with access closed, it counts, and a bare read traps",
	       is_work(count_of(&counter) - before) && bare_read_traps());
	pmu_counter_close(&counter);
	set_access("1");
}

static char *driver, *device;

static void *unbind(void *unused)
{
	move_to(1);
	write_file(driver, "unbind", device);
	return NULL;
}

/* The driver can go at any instruction of a read, so one round proves little. */
static void unbinding(void)
{
	bool passed = true;
	glob_t found;

	require(!glob("/sys/bus/event_source/devices/armv7*/../driver", 0, NULL, &found));
	driver = realpath(found.gl_pathv[0], NULL);
	device = basename(realpath(dirname(found.gl_pathv[0]), NULL));
	for (int round = 0; round < 8; round++) {
		struct perf_event_attr attr = { .config = round % 2 };
		struct pmu_counter counter;
		uint64_t count, last = 0;
		pthread_t thread;

		require(!pmu_counter_open(&counter, attr));
		require(!pthread_create(&thread, NULL, unbind, NULL));
		/* A read that goes on succeeding ends the program. */
		signal(SIGALRM, SIG_DFL);
		alarm(10);
		for (; !pmu_counter_read(&counter, &count); last = count)
			passed &= count >= last && count - last < 100000000;
		passed &= errno == ENODEV;
		alarm(0);
		pthread_join(thread, NULL);
		passed &= bare_read_traps();
		write_file(driver, "bind", device);
		set_access("1");
		passed &= pmu_counter_read(&counter, &count) == -1 && errno == ENODEV;
		pmu_counter_close(&counter);
	}
	report("after an unbind a read fails, and a bare one traps", passed);
}

int main(void)
{
	setlinebuf(stdout);
	move_to(0);
	set_access("1");
	more_than_fit();
	lost_counter(false);
	lost_counter(true);
	interrupted_reads();
	another_thread();
	closed_access();
	unbinding();
	return 0;
}
