# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Versatile Express with a Cortex-A9 tile: one SPI for each CPU.
machine=(-M "vexpress-a9,secure=off" -audio none)
device_tree=arm/vexpress-v2p-ca9
