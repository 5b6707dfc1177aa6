//! Decodes the operands of the instructions that stay within a function's straight line.

use super::operands::Decoder;
use crate::ptx::arithmetic::{Atomic, Formula};
use crate::ptx::kernel::{Access, Action, Collective, Special, Transfer, Vote};
use crate::ptx::read::{Cursor, Parsed};
use crate::ptx::registers::Operand;
use crate::ptx::types::{Space, Type};

pub fn formula(d: &mut Decoder, formula: &Formula) -> Parsed {
    let target = d.target(formula.output, formula.is_loose)?;
    let mut inputs = [Operand::None; 4];
    for (input, &ty) in inputs.iter_mut().zip(&formula.inputs) {
        d.cursor.expect(",")?;
        *input = d.source(ty, formula.is_loose)?;
    }
    if matches!(target, Operand::Wide(_)) && !formula.output.is_wide() {
        let extend = if formula.output.is_signed() { "cvt.s64.s32" } else { "cvt.u64.u32" };
        let result = d.out.apply(formula, None, &inputs);
        d.out.compute(extend, Some(target), &[result]);
    } else {
        d.out.apply(formula, Some(target), &inputs);
    }
    Ok(())
}

/// The number and the type of the parts in the braces that come next.
fn parts(mut cursor: Cursor, whole: Type) -> (usize, Type) {
    let tokens = std::iter::repeat_with(|| cursor.take()).take_while(|t| !matches!(*t, "}" | ""));
    let count = if tokens.filter(|token| *token == ",").count() > 1 { 4 } else { 2 };
    (count, Type::unsigned(whole.bits / count as u32))
}

pub fn move_or_pack(d: &mut Decoder, plain: &Formula) -> Parsed {
    let (whole, mut ahead) = (plain.output, d.cursor);
    let start_of =
        |index: usize, part: Type| Operand::Constant(index as u64 * u64::from(part.bits));
    if ahead.take() == "{" {
        let (count, part) = parts(d.cursor, whole);
        let targets = d.vector(count, |d| d.target(part, false))?;
        let (source, shift) =
            (d.next_source(whole)?, if whole.is_wide() { "shr.u64" } else { "shr.u32" });
        for (index, &target) in targets[..count].iter().enumerate() {
            let shifted = d.out.compute(shift, None, &[source, start_of(index, part)]);
            d.out.copy(target, shifted);
        }
    } else if ahead.eat(",") && ahead.peek() == "{" {
        let (target, (count, part)) = (d.target(whole, false)?, parts(ahead, whole));
        d.cursor.expect(",")?;
        let sources = d.vector(count, |d| d.source(part, false))?;
        let insert = if whole.is_wide() { "bfi.b64" } else { "bfi.b32" };
        let mut packed = d.out.resized(sources[0], whole.is_wide());
        for (index, &source) in sources[..count].iter().enumerate().skip(1) {
            let field = d.out.resized(source, whole.is_wide());
            let inputs = [field, packed, start_of(index, part), start_of(1, part)];
            packed = d.out.compute(insert, (index + 1 == count).then_some(target), &inputs);
        }
    } else {
        formula(d, plain)?;
    }
    Ok(())
}

pub fn access(d: &mut Decoder, mut access: Access, has_result: bool) -> Parsed {
    let Access { transfer, element, count, .. } = access;
    let (mut targets, mut inputs) = ([Operand::None; 4], [Operand::None; 5]);
    if has_result {
        targets = d.vector(count, |d| d.target(element, transfer == Transfer::Load))?;
        d.cursor.expect(",")?;
    }
    let (base, offset, space) = d.address()?;
    (inputs[0], access.offset, access.space) = (base, offset, space.unwrap_or(access.space));
    if transfer != Transfer::Load {
        d.cursor.expect(",")?;
        inputs[1..].copy_from_slice(&d.vector(count, |d| d.source(element, true))?);
        if access.space == Space::Param {
            return d.cursor.fail("a kernel's parameters cannot be written");
        }
    }
    if transfer == Transfer::Update(Atomic::CompareAndSwap) {
        inputs[2] = d.next_source(element)?;
    }
    // The policy of `.L2::cache_hint`.
    if d.cursor.peek() == "," {
        d.next_source(Type::U64)?;
    }
    let targets = &targets[..if transfer == Transfer::Store { 0 } else { count }];
    if let (Space::Param, Operand::Constant(base)) = (access.space, base)
        && let start = base.wrapping_add(offset) as usize
        && start.saturating_add(access.bytes()) <= d.param_bytes
        && start.is_multiple_of(access.bytes())
    {
        for (index, &target) in targets.iter().enumerate() {
            let argument = Special::Argument(start + index * element.bytes(), element);
            d.out.push(Action::Read(argument), &[target], &[]);
        }
    } else {
        d.out.push(Action::Access(access), targets, &inputs);
    }
    Ok(())
}

pub fn collective(d: &mut Decoder, collective: Collective) -> Parsed {
    let action = Action::Warp(collective);
    match collective {
        Collective::Barrier => {
            let members = d.source(Type::U32, false)?;
            d.out.push(action, &[], &[members]);
        }
        Collective::Vote(vote) => {
            let target =
                d.target(if vote == Vote::Ballot { Type::U32 } else { Type::PRED }, false)?;
            let (predicate, members) = (d.next_source(Type::PRED)?, d.next_source(Type::U32)?);
            d.out.push(action, &[target], &[members, predicate]);
        }
        Collective::Shuffle(_) => {
            let target = d.target(Type::U32, false)?;
            let in_range =
                if d.cursor.eat("|") { d.target(Type::PRED, false)? } else { Operand::None };
            let mut inputs = [Operand::None; 4];
            for index in [1, 2, 3, 0] {
                inputs[index] = d.next_source(Type::U32)?;
            }
            d.out.push(action, &[target, in_range], &inputs);
        }
    }
    Ok(())
}
