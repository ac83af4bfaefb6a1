# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# For the boards that are Versatile Express with a Cortex-A9 tile.
source "$lab/cortex-a9.sh"

machine=(-M "vexpress-a9,secure=off" -audio none)
device_tree=arm/vexpress-v2p-ca9
kernel_options+=(ARCH_VEXPRESS=y SERIAL_AMBA_PL011_CONSOLE=y)
faults+=(slow-clock jiffy-clock unclocked)
peripherals=/bus@40000000/motherboard-bus@40000000/iofpga@7,00000000

# wire_node NODE FIRST-CPU CPU-COUNT: gives the node those CPUs' interrupts
# alone. Linux rejects a node that names an absent CPU.
wire_node() {
	local cpu interrupts=() affinity=()
	for ((cpu = $2; cpu < $2 + $3; cpu++)); do
		interrupts+=(0 $((60 + cpu)) 4)
		affinity+=("$(tree_get u "/cpus/cpu@$cpu" phandle)")
	done
	tree_put -tu "$1" interrupts "${interrupts[@]}"
	tree_put -tu "$1" interrupt-affinity "${affinity[@]}"
}

# The cores' oscillator and its rates. Linux makes no cpufreq-dt device on this
# machine, but binds the driver to a node of that name.
describe_core_clock() {
	local cpu rate
	cat <<-EOF
		&{/dcc} {
			core_clock: clock-controller-3 {
				compatible = "arm,vexpress-osc";
				arm,vexpress-sysreg,func = <1 3>;
				freq-range = <125000000 1000000000>;
				#clock-cells = <0>;
				clock-output-names = "coreclk";
			};
		};
		&{/} {
			cpufreq-dt { compatible = "rust-pmu,cpufreq"; };
			rates: opp-table { compatible = "operating-points-v2"; opp-shared; };
		};
	EOF
	for rate in {125,250,500,1000}000000; do
		echo "&rates { opp-$rate { opp-hz = /bits/ 64 <$rate>; }; };"
	done
	for ((cpu = 0; cpu < SMP; cpu++)); do
		echo "&{/cpus/cpu@$cpu} { clocks = <&core_clock>; operating-points-v2 = <&rates>; };"
	done
}

# describe_timer_clock HERTZ: adds a clock for the timers, and hides the 24 MHz
# counter. Linux tries one timer driver on a node, and this one refuses it untouched.
describe_timer_clock() {
	cat <<-EOF
		&{$peripherals/sysreg@0} {
			compatible = "arm,cortex-a9-global-timer", "arm,vexpress-sysreg";
		};
		&{/} {
			timer_clock: clock-timer {
				compatible = "fixed-clock";
				#clock-cells = <0>;
				clock-frequency = <$1>;
			};
		};
	EOF
}

# The second half of an SP804 is the clocksource and sched_clock.
describe_slow_clock() {
	local controller
	controller=$(tree_get u "$peripherals/sysctl@1000" phandle)
	describe_timer_clock 32768
	echo "&{$peripherals/timer@11000} {
		clocks = <$controller 0>, <&timer_clock>, <&timer_clock>; };"
}

# As an Integrator's timers, the SP804s give a clocksource and no sched_clock. From
# 1 MHz up, Linux would time udelay() by the wrong one of the two, and hang.
describe_jiffy_clock() {
	local timer
	describe_timer_clock 500000
	for timer in 11000 12000; do
		echo "&{$peripherals/timer@$timer} {
			compatible = \"arm,integrator-cp-timer\"; clocks = <&timer_clock>; };"
	done
}

# A bus whose clock is on only while a child holds a runtime-PM reference.
describe_debug_bus() {
	cat <<-EOF
		&{/} {
			debug_clock: clock-debug {
				compatible = "gpio-gate-clock";
				#clock-cells = <0>;
				enable-gpios = <$(tree_get u "$peripherals/sysreg@0/gpio@8" phandle) 7 0>;
			};
			debug-bus {
				compatible = "simple-pm-bus";
				clocks = <&debug_clock>;
				pmu { compatible = "arm,cortex-a9-pmu"; };
			};
		};
	EOF
}

# Edits the tree for cpufreq and the FAULT. The PMU's node may move.
prepare_vexpress() {
	local overlay
	overlay=$(describe_core_clock)
	case $FAULT in
	slow-clock)
		overlay+=$(describe_slow_clock)
		machine+=(-global sp804.freq1=32768)
		;;
	jiffy-clock)
		overlay+=$(describe_jiffy_clock)
		machine+=(-global sp804.freq0=500000)
		;;
	unclocked)
		overlay+=$(describe_debug_bus)
		tree_put -r /pmu
		pmu_node=/debug-bus/pmu
		;;
	esac
	tree_add <<<"$overlay"
}
