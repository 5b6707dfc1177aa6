//! An instruction as a few steps, each a plain loop over the lanes.
//!
//! Narrow integers, `.ftz` and `.sat` are steps before and after the operation itself, which keeps
//! the loops few and free of branches.

use crate::ptx::registers::{Map, Value, Word, map};
use crate::ptx::types::Type;

#[derive(Clone, Copy)]
pub enum Term {
    Input(usize),
    Step(usize),
    /// The carry flag, as 0 or 1.
    Carry,
}

pub struct Step {
    pub map: Map,
    pub terms: Vec<Term>,
    pub is_wide: bool,
}

/// Its value is that of its last step.
pub struct Formula {
    pub inputs: Vec<Type>,
    pub output: Type,
    pub steps: Vec<Step>,
    /// The new value of the carry flag.
    pub carry: Option<Term>,
    /// Whether registers may be wider than their types.
    pub is_loose: bool,
}

/// Evaluates the body with `$T` as the Rust type that holds an integer of the PTX type.
macro_rules! for_integer {
    ($ty:expr, $T:ident => $body:expr) => {
        match ($ty.is_wide(), $ty.is_signed()) {
            (false, false) => {
                type $T = u32;
                $body
            }
            (false, true) => {
                type $T = i32;
                $body
            }
            (true, false) => {
                type $T = u64;
                $body
            }
            (true, true) => {
                type $T = i64;
                $body
            }
        }
    };
}

/// As `for_integer`, where the sign makes no difference.
macro_rules! for_word {
    ($ty:expr, $T:ident => $body:expr) => {
        if $ty.is_wide() {
            type $T = u64;
            $body
        } else {
            type $T = u32;
            $body
        }
    };
}

macro_rules! for_float {
    ($ty:expr, $T:ident => $body:expr) => {
        if $ty.is_wide() {
            type $T = f64;
            $body
        } else {
            type $T = f32;
            $body
        }
    };
}

pub trait Pure: Copy + Send + Sync + 'static {}

impl<F: Copy + Send + Sync + 'static> Pure for F {}

impl Formula {
    pub fn new(output: Type) -> Formula {
        Formula { inputs: Vec::new(), output, steps: Vec::new(), carry: None, is_loose: false }
    }

    /// The next operand. A short one is extended to 32 bits.
    pub fn input(&mut self, ty: Type) -> Term {
        self.inputs.push(ty);
        self.extend(Term::Input(self.inputs.len() - 1), ty)
    }

    pub fn inputs<const N: usize>(&mut self, ty: Type) -> [Term; N] {
        std::array::from_fn(|_| self.input(ty))
    }

    pub fn extend(&mut self, term: Term, ty: Type) -> Term {
        match (ty.bits, 32u32.saturating_sub(ty.bits)) {
            (8 | 16, spare) if ty.is_signed() => self.map1(term, move |a: i32| a << spare >> spare),
            (8 | 16, spare) => self.map1(term, move |a: u32| a << spare >> spare),
            _ => term,
        }
    }

    fn step(&mut self, map: Map, terms: &[Term], is_wide: bool) -> Term {
        self.steps.push(Step { map, terms: terms.into(), is_wide });
        Term::Step(self.steps.len() - 1)
    }

    pub fn map1<A: Value, R: Value>(&mut self, a: Term, f: impl Fn(A) -> R + Pure) -> Term {
        self.step(map(move |a, _: u32, _: u32, _: u32| f(a)), &[a], R::Word::WIDE)
    }

    pub fn map2<A: Value, B: Value, R: Value>(
        &mut self,
        terms: [Term; 2],
        f: impl Fn(A, B) -> R + Pure,
    ) -> Term {
        self.step(map(move |a, b, _: u32, _: u32| f(a, b)), &terms, R::Word::WIDE)
    }

    pub fn map3<A: Value, B: Value, C: Value, R: Value>(
        &mut self,
        terms: [Term; 3],
        f: impl Fn(A, B, C) -> R + Pure,
    ) -> Term {
        self.step(map(move |a, b, c, _: u32| f(a, b, c)), &terms, R::Word::WIDE)
    }

    pub fn map4<A: Value, B: Value, C: Value, D: Value, R: Value>(
        &mut self,
        terms: [Term; 4],
        f: impl Fn(A, B, C, D) -> R + Pure,
    ) -> Term {
        self.step(map(f), &terms, R::Word::WIDE)
    }
}
