/* SPDX-License-Identifier: GPL-2.0-or-later */
DEF_HELPER_FLAGS_1(ptm_enter_tb, TCG_CALL_NO_WG, void, env)
DEF_HELPER_FLAGS_4(ptm_waypoint, TCG_CALL_NO_RWG, void, env, i32, i32, i32)
