// SPDX-License-Identifier: GPL-2.0
/* Prints the instructions of one direct read, or else of one read(), by the lab's meter. */

#include <stdio.h>

#include "pmu_counter.h"

#define READS 100

static uint32_t instructions(void)
{
	uint32_t total;

	__asm__ volatile("mrc p15, 7, %0, c15, c15, 0" : "=r"(total) : : "memory");
	return total;
}

/* A call of its own, so that nothing moves out of the loop. */
static __attribute__((__noipa__)) int read_once(struct pmu_counter *counter, uint64_t *count)
{
	return pmu_counter_read(counter, count);
}

/* One system call, where the header would make two. */
static __attribute__((__noipa__)) int read_plainly(struct pmu_counter *counter, uint64_t *count)
{
	uint64_t values[3];

	return read(counter->fd, values, sizeof(values)) != sizeof(values);
}

int main(void)
{
	for (int config = PERF_COUNT_HW_CPU_CYCLES; config <= PERF_COUNT_HW_INSTRUCTIONS; config++) {
		struct perf_event_attr attr = { .config = config };
		uint32_t least = UINT32_MAX;
		struct pmu_counter counter;
		uint64_t count;

		if (pmu_counter_open(&counter, attr))
			return 1;
		/* The cheapest batch has no tick in it. */
		for (int batch = 0; batch < 9; batch++) {
			typeof(read_once) *read_count = counter.reader ? read_once : read_plainly;
			uint32_t cost = -instructions();

			for (int i = 0; i < READS; i++)
				if (read_count(&counter, &count))
					return 1;
			cost += instructions();
			least = cost < least ? cost : least;
		}
		printf("%u ", least / READS);
		pmu_counter_close(&counter);
	}
	printf("\n");
}
