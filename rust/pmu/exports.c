// SPDX-License-Identifier: GPL-2.0
/* Exports the library's Rust symbols, which the build lists. */

#include <linux/export.h>

#include "exports_generated.h"
