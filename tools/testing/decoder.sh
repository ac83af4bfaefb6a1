# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Runs the host's tests of the PTM driver's decoder.

build_decoder_tests() {
	cargo_in "$1" test --package decoder-tests --no-run
}

# decoder_tests 'PREFIX...' [BWRAP OPTION...] [env VARIABLE=VALUE...]
decoder_tests() {
	local dir prefixes
	read -ra prefixes <<<"$1"
	need_toolchain
	dir=$(incremental programs-host "building the host's tests" build_decoder_tests)
	sandbox --bind "$dir" /cargo --chdir /cargo/tools "${@:2}" env SEED="${SEED:-1}" \
		cargo --offline --quiet test --package decoder-tests -- "${prefixes[@]}"
}
