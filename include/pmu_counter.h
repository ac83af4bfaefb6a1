/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reads a performance counter of the calling thread: from the hardware where
 * the kernel allows that, and with read() where it does not. A read gives the
 * whole count or an error, and is safe in a signal handler.
 *
 * A child of fork() must not use its parent's counters.
 */

#ifndef PMU_COUNTER_H
#define PMU_COUNTER_H

#include <errno.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__arm__) && __ARM_ARCH >= 7
#define PMU_COUNTER_DIRECT
#endif

#define PMU_COUNTER_RDPMC	(1 << 1)
#define PMU_COUNTER_CYCLES	32

struct pmu_counter {
	int fd;
	/* The error for a count with a gap in it. */
	int gap;
	struct perf_event_mmap_page *page;
	/* The one thread that may read the hardware, or none. */
	void *reader;
};

/* syscall(), which <unistd.h> hides from a program in strict ISO C. */
long pmu_counter_syscall(long number, ...) __asm__("syscall");

static __attribute__((__noinline__, __unused__))
int pmu_counter_ask_kernel(const struct pmu_counter *counter, uint64_t *count)
{
	struct { uint64_t count, enabled, running; } value;
	ssize_t size = read(counter->fd, &value, sizeof(value));
	uint64_t id;

	/* An event whose driver has gone still gives its last count, but fails any ioctl. */
	if (size < 0 || ioctl(counter->fd, PERF_EVENT_IOC_ID, &id))
		return -1;
	/* A pinned event that has lost its counter reads as the end of a file. */
	if (size == 0 || value.running != value.enabled) {
		errno = size == 0 ? EBUSY : counter->gap;
		return -1;
	}
	*count = value.count;
	return 0;
}

#ifdef PMU_COUNTER_DIRECT
/*
 * Reads the counter that an event's page calls index. Returns whether the kernel
 * has allowed that: if not, it sets the V flag, where an access without the
 * condition "vc" would get SIGILL.
 */
static inline int pmu_counter_ask_hardware(uint32_t index, int32_t *value)
{
	uint32_t selected;

	if (index == PMU_COUNTER_CYCLES) {
		__asm__ volatile("cmp	%1, %1\n\t"
				 "it	vc\n\t"
				 "mrcvc	p15, 0, %0, c9, c13, 0\n\t"
				 "it	vs\n\t"
				 "movvs	%1, #0"
				 : "=&r"(*value), "+r"(index) : : "cc");
		return index != 0;
	}
	/* This may be a signal handler, so it leaves the selection as it has found it. */
	__asm__ volatile("subs	%0, %1, #1\n\t"
			 "itt	vc\n\t"
			 "mrcvc	p15, 0, %2, c9, c12, 5\n\t"
			 "mcrvc	p15, 0, %0, c9, c12, 5\n\t"
			 "isb\n\t"
			 "itt	vc\n\t"
			 "mrcvc	p15, 0, %0, c9, c13, 2\n\t"
			 "mcrvc	p15, 0, %2, c9, c12, 5\n\t"
			 "it	vs\n\t"
			 "movvs	%1, #0"
			 : "=&r"(*value), "+r"(index), "=&r"(selected) : : "cc");
	return index != 0;
}
#endif

/*
 * Stores the count. Returns 0, or -1 with errno set:
 *
 * EBUSY:  other events have taken the counter.
 * ENODEV: the driver has gone, or the thread has run on a CPU of another PMU.
 */
static inline int pmu_counter_read(const struct pmu_counter *counter, uint64_t *count)
{
#ifdef PMU_COUNTER_DIRECT
	if (counter->reader == __builtin_thread_pointer()) {
		const struct perf_event_mmap_page *page = counter->page;
		uint32_t lock = __atomic_load_n(&page->lock, __ATOMIC_RELAXED);
		int32_t value;

		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		if (page->time_running == page->time_enabled) {
			uint32_t index = page->index;

			if (index && pmu_counter_ask_hardware(index, &value)) {
				uint64_t sum = (uint64_t)(page->offset + value);

				/* The lock changes whenever the kernel touches a counter. */
				__atomic_signal_fence(__ATOMIC_SEQ_CST);
				if (__atomic_load_n(&page->lock, __ATOMIC_RELAXED) == lock) {
					*count = sum;
					return 0;
				}
			}
		}
	}
#endif
	return pmu_counter_ask_kernel(counter, count);
}

static inline void pmu_counter_close(struct pmu_counter *counter)
{
	if (counter->page)
		munmap(counter->page, (size_t)sysconf(_SC_PAGESIZE));
	close(counter->fd);
}

/*
 * Starts to count what attr describes. Returns 0, or -1 with errno set as by
 * perf_event_open(2) or pmu_counter_read(). So EBUSY means that no counter is free.
 */
static inline int pmu_counter_open(struct pmu_counter *counter, struct perf_event_attr attr)
{
	uint64_t count;
	void *page;

	/* An event that samples can be throttled, and would then miss events. */
	if (attr.sample_period) {
		errno = EINVAL;
		return -1;
	}
	attr.size = sizeof(attr);
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	/*
	 * A pinned event never takes turns with others. But if a child's copy of one finds
	 * no counter, nothing tells the parent. The times of an unpinned copy do.
	 */
	attr.pinned = !attr.inherit;
	counter->gap = attr.pinned ? ENODEV : EBUSY;
#ifdef PMU_COUNTER_DIRECT
	attr.config1 |= PMU_COUNTER_RDPMC;
#endif
	counter->fd = (int)pmu_counter_syscall(SYS_perf_event_open, &attr, 0, -1, -1,
					       PERF_FLAG_FD_CLOEXEC);
	if (counter->fd < 0)
		return -1;

	/* Without the page, read() still works. */
	page = mmap(NULL, (size_t)sysconf(_SC_PAGESIZE), PROT_READ, MAP_SHARED, counter->fd, 0);
	counter->page = page == MAP_FAILED ? NULL : (struct perf_event_mmap_page *)page;
	counter->reader = NULL;
#ifdef PMU_COUNTER_DIRECT
	if (counter->page && counter->page->cap_user_rdpmc)
		counter->reader = __builtin_thread_pointer();
#endif
	if (pmu_counter_ask_kernel(counter, &count)) {
		int error = errno;

		pmu_counter_close(counter);
		errno = error;
		return -1;
	}
	return 0;
}

#endif /* PMU_COUNTER_H */
