//! Instructions that the lanes of a warp execute together.

use super::launch::{Cause, Checked, fault};
use super::shared_races::SharedRaces;
use crate::ptx::kernel::{Op, Shuffle, Vote};
use crate::ptx::mask::{Mask, WARP};
use crate::ptx::registers::{Operand, Registers};

/// The lanes of its warp that `lane` names as taking part.
fn members(registers: &Registers, op: &Op, lane: usize) -> u32 {
    registers.get(op.inputs()[0], lane) as u32
}

/// Those of the arrived lanes that have no live partner still to come.
pub fn ready(registers: &Registers, op: &Op, arrived: &Mask, live: &Mask) -> Checked<Mask> {
    let absent = *live - *arrived;
    if op.inputs()[0] == Operand::Constant(u32::MAX.into()) && absent.is_empty() {
        return Ok(*arrived);
    }
    let mut ready = Mask::default();
    for lane in arrived.lanes() {
        let members = members(registers, op, lane);
        if members >> (lane % WARP) & 1 == 0 {
            let deed = format!("is not in its own member mask, {members:#010x}");
            return fault(Cause::Other, lane, deed, None);
        }
        if members & absent.0[lane / WARP] == 0 {
            ready.insert(lane);
        }
    }
    Ok(ready)
}

pub fn barrier(
    races: &mut SharedRaces,
    registers: &Registers,
    op: &Op,
    lanes: &Mask,
    threads: &Mask,
) {
    for (warp, &word) in lanes.0.iter().enumerate() {
        let mut left = word;
        while left != 0 {
            let members = members(registers, op, warp * WARP + left.trailing_zeros() as usize);
            races.warp_barrier(warp, members, threads.0[warp] & !members == 0);
            left &= !members;
        }
    }
}

pub fn vote(registers: &mut Registers, op: &Op, vote: Vote, lanes: &Mask) {
    let ayes = registers.holds(op.inputs()[1]);
    for lane in lanes.lanes() {
        let voters = members(registers, op, lane) & lanes.0[lane / WARP];
        let ayes = ayes.0[lane / WARP] & voters;
        let result = match vote {
            Vote::All => (ayes == voters).into(),
            Vote::Any => (ayes != 0).into(),
            Vote::Uniform => (ayes == voters || ayes == 0).into(),
            Vote::Ballot => ayes.into(),
        };
        registers.set(op.operands[0], lane, result);
    }
}

pub fn shuffle(registers: &mut Registers, op: &Op, shuffle: Shuffle, lanes: &Mask) {
    let [target, in_range, _, value, distance, bounds] = op.operands;
    lanes.lanes().for_each(|lane| {
        let own = (lane % WARP) as i32;
        let [distance, bounds] = [distance, bounds].map(|input| registers.get(input, lane) as i32);
        let (distance, segment) = (distance & 31, bounds >> 8 & 31);
        let limit = own & segment | bounds & 31 & !segment;
        let source = match shuffle {
            Shuffle::Up => own - distance,
            Shuffle::Down => own + distance,
            Shuffle::Butterfly => own ^ distance,
            Shuffle::Index => own & segment | distance & !segment,
        };
        let is_valid = if shuffle == Shuffle::Up { source >= limit } else { source <= limit };
        let source = if is_valid { lane / WARP * WARP + source as usize } else { lane };
        registers.result::<u32>()[lane] = registers.get(value, source) as u32;
        registers.set(in_range, lane, is_valid.into());
    });
    registers.commit(target, Some(lanes));
}
