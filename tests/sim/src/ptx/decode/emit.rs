//! Collects a kernel's operations, on as many virtual registers as they like.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::form::Form;
use crate::ptx::arithmetic::{Formula, Term};
use crate::ptx::kernel::{Action, Op, Special};
use crate::ptx::registers::Operand;

pub const ALWAYS: (Operand, bool) = (Operand::None, true);
const CARRY: Operand = Operand::Narrow(0);

pub struct Emitter<'a> {
    forms: FxHashMap<&'a str, Option<Rc<Form>>>,
    pub ops: Vec<Op>,
    /// The highest number that a virtual register has.
    pub last_register: u32,
    /// The place and the guard of the instruction in hand.
    pub at: u32,
    pub guard: (Operand, bool),
}

pub fn register(number: u32, is_wide: bool) -> Operand {
    if is_wide { Operand::Wide(number) } else { Operand::Narrow(number) }
}

impl<'a> Emitter<'a> {
    pub fn new() -> Self {
        Emitter {
            forms: FxHashMap::default(),
            ops: Vec::new(),
            last_register: 0,
            at: 0,
            guard: ALWAYS,
        }
    }

    pub fn form(&mut self, opcode: &'a str) -> Option<Rc<Form>> {
        self.forms.entry(opcode).or_insert_with(|| Form::of(opcode).map(Rc::new)).clone()
    }

    /// Returns the number of the first.
    pub fn reserve(&mut self, count: u32) -> u32 {
        self.last_register += count;
        self.last_register + 1 - count
    }

    pub fn temporary(&mut self, is_wide: bool) -> Operand {
        register(self.reserve(1), is_wide)
    }

    /// Adds an operation under the instruction's guard.
    pub fn push(&mut self, action: Action, outputs: &[Operand], inputs: &[Operand]) {
        let mut operands = [Operand::None; 6];
        operands.iter_mut().zip(outputs.iter().chain(inputs)).for_each(|(slot, &new)| *slot = new);
        let outputs = outputs.len() as u8;
        self.ops.push(Op { action, guard: self.guard, operands, outputs, at: self.at });
    }

    /// Adds an operation that has no effect but to fill a new temporary, and so needs no guard.
    fn evaluate(&mut self, action: Action, is_wide: bool, inputs: &[Operand]) -> Operand {
        let (result, guard) = (self.temporary(is_wide), std::mem::replace(&mut self.guard, ALWAYS));
        self.push(action, &[result], inputs);
        self.guard = guard;
        result
    }

    pub fn read(&mut self, special: Special, is_wide: bool) -> Operand {
        self.evaluate(Action::Read(special), is_wide, &[])
    }

    /// Computes a formula into `target`, or else into a temporary.
    pub fn apply(
        &mut self,
        formula: &Formula,
        target: Option<Operand>,
        inputs: &[Operand],
    ) -> Operand {
        let (first_op, mut result) = (self.ops.len(), Operand::None);
        let resolve = |ops: &[Op], term| match term {
            Term::Input(index) => inputs[index],
            Term::Step(index) => ops[first_op + index].operands[0],
            Term::Carry => CARRY,
        };
        for (index, step) in formula.steps.iter().enumerate() {
            let terms: [Operand; 4] = std::array::from_fn(|index| {
                step.terms.get(index).map_or(Operand::None, |&term| resolve(&self.ops, term))
            });
            let action = Action::Compute(step.map.clone());
            result = match target.filter(|_| index + 1 == formula.steps.len()) {
                Some(target) => {
                    self.push(action, &[target], &terms);
                    target
                }
                None => self.evaluate(action, step.is_wide, &terms),
            };
        }
        if let Some(carry) = formula.carry {
            self.compute("mov.b32", Some(CARRY), &[resolve(&self.ops, carry)]);
        }
        result
    }

    /// As [`Emitter::apply`], for an instruction that is a part of another.
    pub fn compute(
        &mut self,
        opcode: &'static str,
        target: Option<Operand>,
        inputs: &[Operand],
    ) -> Operand {
        match self.form(opcode).as_deref() {
            Some(Form::Formula(formula) | Form::Move(formula)) => {
                self.apply(formula, target, inputs)
            }
            _ => unreachable!("{opcode} has a formula"),
        }
    }

    /// Copies between registers of any widths, without extending a sign.
    pub fn copy(&mut self, target: Operand, source: Operand) {
        let opcode = match (target, source) {
            (Operand::Wide(_), Operand::Narrow(_)) => "cvt.u64.u32",
            (Operand::Wide(_), _) => "mov.b64",
            (_, Operand::Wide(_)) => "cvt.u32.u64",
            _ => "mov.b32",
        };
        self.compute(opcode, Some(target), &[source]);
    }

    /// The same value in a row of the given width.
    pub fn resized(&mut self, source: Operand, is_wide: bool) -> Operand {
        match (source, is_wide) {
            (Operand::Narrow(_), true) => self.compute("cvt.u64.u32", None, &[source]),
            (Operand::Wide(_), false) => self.compute("cvt.u32.u64", None, &[source]),
            _ => source,
        }
    }
}
