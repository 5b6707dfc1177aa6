//! Races on global memory between the blocks of one launch.

use super::reports::kernel;
use crate::support::*;
use cuguard::bytemuck::cast_slice_mut;

/// The interpreter runs neighbouring blocks together, and the first and the last at different times.
const BLOCKS: u32 = 100;
const THREADS: u32 = 32;
const PAIRS: [[u32; 2]; 4] = [[0, 1], [1, 0], [0, BLOCKS - 1], [BLOCKS - 1, 0]];

const READ: &str = "ld.global.u32 %v, [%data+8];";
const WRITE: &str = "st.global.u32 [%data+8], %b;";
const ADD: &str = "red.global.add.u32 [%data+8], 1;";
const COUNT: &str = "red.global.inc.u32 [%data+8], 1000;";

/// Runs a body that starts on line 3, on words that hold their own index, and one spare.
/// `%b` is the block, `%i` the thread's index in the grid, and `%x` the address of its word.
fn run(body: &str) -> Result<Vec<u32>, String> {
    let ptx = kernel(&format!(
        ".reg .b32 %b, %i; mov.u32 %b, %ctaid.x; mad.lo.u32 %i, %b, {THREADS}, %t; \
         mad.wide.u32 %x, %i, 4, %data;\n{body}"
    ))
    .replace("sm_61", "sm_70");
    let mut words = Vec::from_iter(0..=BLOCKS * THREADS);
    let buffers = &mut [cast_slice_mut(&mut words)];
    cuguard_sim::interpret(&ptx, [BLOCKS, 1, 1], [THREADS, 1, 1], 0, buffers).map(|()| words)
}

/// A line for each instruction, which only the first thread of its block runs.
fn by(steps: &[(u32, &str)]) -> String {
    let line = |(block, instruction): &(u32, &str)| {
        format!("setp.eq.u32 %p, %i, {}; @%p {instruction}\n", block * THREADS)
    };
    steps.iter().map(line).collect()
}

#[track_caller]
fn races(body: &str, words: &[&str]) {
    let Err(report) = run(body) else { panic!("no race is reported in: {body}") };
    for word in words.iter().chain(&["`probe`", "races on global memory"]) {
        assert!(report.contains(word), "{word:?} is missing from: {report}");
    }
}

pub fn races_between_blocks_are_reported() -> Outcome {
    for [a, b] in PAIRS {
        let [block_a, block_b] = [a, b].map(|block| format!("block [{block}, 0, 0]"));
        for (first, second) in [(WRITE, WRITE), (WRITE, READ), (READ, WRITE)] {
            let words = [&block_a, &block_b, "line 3", "line 4", first, second, "at 0x100000008"];
            races(&by(&[(a, first), (b, second)]), &words);
            run(&by(&[(a, first), (a, second)]))?;
        }
        run(&by(&[(a, READ), (b, READ)]))?;
        // The writer's own read, first or last, must not hide the other's.
        races(&by(&[(a, READ), (b, READ), (a, WRITE)]), &[&block_a, &block_b]);
        races(&by(&[(b, READ), (a, READ), (a, WRITE)]), &[&block_a, &block_b]);
    }
    races(WRITE, &["block [1, 0, 0] races", "its write and the write by block [0, 0, 0]"]);
    races(&by(&[(0, "st.u32 [%data+8], 1;"), (1, READ)]), &["its read and the write"]);
    races(&by(&[(0, "ld.global.nc.u32 %v, [%data+8];"), (1, WRITE)]), &["its write and the read"]);
    Ok(())
}

pub fn blocks_race_only_on_the_same_bytes() -> Outcome {
    let pair = "ld.global.v2.u32 {%v, %a}, [%data+8];";
    let byte = |offset: u32| format!("st.global.u8 [%data+{offset}], 255;");
    for [a, b] in PAIRS {
        for offset in [8, 15] {
            races(&by(&[(a, pair), (b, &byte(offset))]), &[&format!("at 0x1{offset:08x}")]);
        }
        let words = run(&by(&[(a, pair), (b, &byte(7)), (b, &byte(16)), (a, &byte(17))]))?;
        assert_eq!(words[1..5], [0xff00_0001, 2, 3, 0xffff]);
    }
    Ok(())
}

pub fn in_place_work_passes_unless_it_is_shifted() -> Outcome {
    let triple = |offset: u32| {
        format!("ld.global.u32 %v, [%x+{offset}]; mul.lo.u32 %v, %v, 3; st.global.u32 [%x], %v;")
    };
    let words = run(&triple(0))?;
    assert!((0..BLOCKS * THREADS).all(|index| words[index as usize] == 3 * index));
    races(&triple(4), &["thread [0, 0, 0] of block [1, 0, 0]", "the read by block [0, 0, 0]"]);
    Ok(())
}

pub fn blocks_may_store_equal_values() -> Outcome {
    let (one, two) = ("st.global.u32 [%data+8], 1;", "st.global.u32 [%data+8], 2;");
    assert_eq!(run(one)?[2], 1);
    let pair = |last: u32| format!("st.global.v2.u32 [%data+8], {{1, {last}}};");
    for [a, b] in PAIRS {
        run(&by(&[(a, &pair(7)), (b, one), (b, &pair(7))]))?;
        races(&by(&[(a, &pair(7)), (b, &pair(7 + (1 << 24)))]), &["its write and the write"]);
        // An equal store does not take the word over.
        races(&by(&[(a, one), (b, one), (b, two)]), &["line 5"]);
        races(&by(&[(a, one), (b, one), (a, READ)]), &["line 5"]);
    }
    // The word holds 2 already, but with other data the reader would see a change.
    races(&by(&[(0, READ), (1, two)]), &["its write and the read"]);
    Ok(())
}

pub fn atomics_of_blocks_race_only_with_plain_accesses() -> Outcome {
    let watch = "ld.volatile.global.u32 %v, [%data+8];";
    assert_eq!(run(&format!("{ADD} {watch}"))?[2], 2 + BLOCKS * THREADS);
    for [a, b] in PAIRS {
        for plain in [READ, WRITE] {
            races(&by(&[(a, ADD), (b, plain)]), &["atomic update", plain]);
            // Nor does a block's own atomic hide its plain access.
            races(&by(&[(a, plain), (a, ADD), (b, ADD)]), &["atomic update", plain]);
        }
        races(&by(&[(a, watch), (b, WRITE)]), &[watch]);
    }
    races(&by(&[(0, watch), (1, watch), (2, READ), (3, ADD)]), &["the read by block [2, 0, 0]"]);
    races("red.global.cta.add.u32 [%data+8], 1;", &["its atomic update and the atomic update"]);
    Ok(())
}

pub fn a_block_may_read_a_counter_that_it_joins() -> Outcome {
    let join = format!("{READ} bar.sync 0; setp.eq.u32 %p, %t, 0; @%p {COUNT}");
    assert_eq!(run(&join)?[2], 2 + BLOCKS);
    let swap = format!(
        "setp.ne.u32 %p, %t, 0; @%p ret; {READ} again: mov.u32 %a, %v; add.u32 %v, %a, 3; \
         atom.global.cas.b32 %v, [%data+8], %a, %v; setp.ne.u32 %p, %v, %a; @%p bra again;"
    );
    assert_eq!(run(&swap)?[2], 2 + 3 * BLOCKS);
    for [a, b] in PAIRS {
        races(&by(&[(a, READ), (b, COUNT)]), &[READ, COUNT]);
        races(&by(&[(a, COUNT), (b, READ)]), &[READ, COUNT]);
        races(&by(&[(a, WRITE), (a, COUNT), (b, COUNT)]), &[WRITE, COUNT]);
    }
    Ok(())
}

pub fn blocks_may_pass_data_through_a_fence() -> Outcome {
    // The last block to take a ticket copies what the first block wrote.
    let hand_over = |fence: &str, ordering: &str| {
        format!(
            "setp.ne.u32 %p, %t, 0; @%p ret; st.global.u32 [%x+4], 77; {fence} \
             atom{ordering}.global.add.u32 %v, [%data], 1; setp.ne.u32 %p, %v, {}; @%p ret; {fence} \
             ld.global.u32 %v, [%data+4]; st.global.u32 [%data+8], %v;",
            BLOCKS - 1
        )
    };
    assert_eq!(run(&hand_over("membar.gl;", ""))?[2], 77);
    assert_eq!(run(&hand_over("", ".acq_rel.gpu"))?[2], 77);
    for fence in ["", "membar.cta;"] {
        races(&hand_over(fence, ""), &["its read and the write by block [0, 0, 0]"]);
    }
    Ok(())
}
