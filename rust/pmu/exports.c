// SPDX-License-Identifier: GPL-2.0
/* Exports the library's Rust symbols, which the build lists. */

#include <linux/export.h>

#define EXPORT_RUST_SYMBOL(name) extern int name; EXPORT_SYMBOL_GPL(name)

#include "exports_generated.h"
