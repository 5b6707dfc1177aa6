//! The simulator's PTX interpreter: that it agrees with a GPU, and what it reports.

mod agreement;
mod blocks;
mod forms;
mod language;
mod limits;
mod programs;
mod reports;
mod results;
mod values;

use self::{agreement::*, blocks::*, language::*, limits::*, reports::*, results::*};

tests! {
    seeded_kernels_give_the_same_bits_as_the_gpu [Gpu, Toolkit],
    seeded_kernels_run_without_a_report [Simulator],
    seeded_kernels_assemble [Simulator, Toolkit],
    nvrtcs_mathematics_is_right [Nvrtc],
    calls_variables_and_generic_addresses_work [Nvrtc],
    each_dropped_barrier_is_reported [Simulator],
    a_warp_is_not_assumed_to_run_in_lockstep [Simulator],
    atomics_race_only_with_plain_accesses [Simulator],
    races_between_blocks_are_reported [Simulator],
    blocks_race_only_on_the_same_bytes [Simulator],
    in_place_work_passes_unless_it_is_shifted [Simulator],
    blocks_may_store_equal_values [Simulator],
    atomics_of_blocks_race_only_with_plain_accesses [Simulator],
    a_block_may_read_a_counter_that_it_joins [Simulator],
    blocks_may_pass_data_through_a_fence [Simulator],
    guarded_reductions_add_in_each_type,
    narrow_pairs_and_wide_arithmetic_are_right,
    adding_doubles_atomically_needs_sm_60 [Simulator],
    unwritten_shared_memory_is_reported [Simulator],
    a_barrier_that_some_threads_miss_is_reported [Simulator],
    stray_and_misaligned_accesses_are_reported [Simulator],
    what_cannot_run_is_refused_at_load [Simulator],
    a_report_faults_the_device [Simulator, NoSanitizer],
    kernels_feed_the_check_between_streams [Simulator],
    pascal_has_its_limits [Simulator],
    turing_has_its_limits [Simulator],
    ampere_has_its_limits [Simulator],
    hopper_has_its_limits [Simulator],
    a_cubin_loads_but_does_not_run [Simulator, Nvrtc],
    linked_ptx_is_told_from_raw_ptx [Simulator],
}
