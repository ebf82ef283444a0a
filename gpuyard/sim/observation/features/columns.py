"""The order of the features. Programs count on a released feature's column, so new ones go last."""

from collections.abc import Mapping

# Once a feature is released, its name is added at the end of its list.
RELEASED_CANDIDATE = """
    starts_funded starts_unallocated holds fair_share_pick fifo_pick debug large gang size
    pool_fraction wait long_wait estimate no_estimate protection priority requeued fragile
    constrained overtakes backlog team_rank team_usage team_running team_shortfall team_at_risk
    large_x_estimate pressed_start pressed_shortfall pressed_running pressed_size small_wait
    pressed_small host_wait gang_wait claimed_shortfall claimed_small slowness slowness_x_size
    slowness_x_estimate leftover soft_leftover breaks_soft_host outlasts_host
    evicted_unallocated evicted_funded largest_victim victim_outranks victim_shortfall lost_work
    lost_per_gpu backfills takes_over taken_size taken_cleared delays_debug delays_small
    slowness_x_work crowds_holder last_room evicts_last_room taken_wait taken_at_risk spare_size
    spare_wait spare_estimate spare_slowness spare_leftover spare_on_held spare_last_gpus
    spare_headroom spare_last_in_pool spare_soft_host spare_exposure hold_size hold_time
    hold_cleared hold_slowness replaces replaced_size replaced_wait replaced_time
    replaced_cleared replaced_rank renews renewal_gain moves_pool replaced_at_risk interactive
    inference opted_out dependants limited spans_racks neighbours unused_slice memory_fill price
    near_cap pool_rank priority_rank prediction_trust work_so_far owed_risk held_risk
    days_waited brief checkpoint_due host_lost gang_lost host_takes_last small_takes_last
    victim_time_left
"""
RELEASED_CLUSTER = """
    free unallocated exposed soft_hosts down fast_unallocated debug_queue small_queue
    large_queue deep_queue unallocated_queue longest_wait held fair_share_waits shortfall
    underserved falling_behind week eviction_cost speed_spread pressure draining blocked claimed
    scale
"""


def in_order(declared: Mapping[str, str], released: str) -> dict[str, str]:
    """The features and their meanings: the released ones, and then the others as declared."""
    return {name: declared[name] for name in (*released.split(), *declared)}
