//! Reads operands, and gives variables their addresses.

use rustc_hash::FxHashMap;

use super::emit::Emitter;
use super::names::{Meaning, Scope, special_register};
use crate::ptx::kernel::Special;
use crate::ptx::read::{Cursor, Module, Parsed, Variable};
use crate::ptx::registers::Operand;
use crate::ptx::types::{Space, Type};

/// The state of decoding one kernel.
pub struct Decoder<'a> {
    pub module: &'a Module<'a>,
    pub cursor: Cursor<'a>,
    pub out: Emitter<'a>,
    /// Of the function in hand, innermost last.
    pub scopes: Vec<Scope<'a>>,
    pub param_bytes: usize,
    pub local_bytes: usize,
    pub shared_bytes: usize,
    pub orders_blocks: bool,
    pub waits_for_grid: bool,
    /// The addresses of shared variables, by where they are declared.
    shared: FxHashMap<u32, usize>,
}

/// Puts a variable after the `used` bytes of its space, and returns its address.
pub fn place(used: &mut usize, variable: &Variable) -> usize {
    let address = used.next_multiple_of(variable.align);
    *used = address + variable.len;
    address
}

impl<'a> Decoder<'a> {
    pub fn new(module: &'a Module<'a>, cursor: Cursor<'a>) -> Self {
        Decoder {
            module,
            cursor,
            out: Emitter::new(),
            scopes: vec![Scope::default()],
            param_bytes: 0,
            local_bytes: 0,
            shared_bytes: 0,
            orders_blocks: false,
            waits_for_grid: false,
            shared: FxHashMap::default(),
        }
    }

    pub fn scope(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("a function has a scope")
    }

    /// Finds room for a variable that is neither global nor a kernel's parameter.
    pub fn allocate(&mut self, variable: &Variable) -> Meaning {
        match variable.space {
            None => {
                let operand = self.out.temporary(variable.element.is_wide());
                Meaning::Register { operand, bits: variable.element.bits }
            }
            Some(Space::Shared) if variable.len == 0 => {
                Meaning::Late(Space::Shared, Special::DynamicSharedStart)
            }
            Some(Space::Shared) => {
                let address = self.shared.entry(variable.at);
                Meaning::Fixed(
                    Space::Shared,
                    *address.or_insert_with(|| place(&mut self.shared_bytes, variable)),
                )
            }
            // The arguments of calls live in local memory too.
            Some(_) => Meaning::Fixed(Space::Local, place(&mut self.local_bytes, variable)),
        }
    }

    fn look_up(&mut self, name: &str) -> Option<Meaning> {
        self.scopes.iter().rev().find_map(|scope| scope.find(name)).or_else(|| {
            let variables = self.module.variables.iter();
            let mut globals = variables.clone().filter(|v| v.space == Some(Space::Global));
            match globals.position(|global| global.name == name) {
                Some(index) => Some(Meaning::Late(Space::Global, Special::Global(index))),
                None => Some(self.allocate(variables.into_iter().find(|v| v.name == name)?)),
            }
        })
    }

    pub fn meaning(&mut self) -> Parsed<Meaning> {
        let start = self.cursor;
        let name = self.cursor.name()?;
        let unknown = || start.fail(format!("`{name}` is not declared, or the simulator lacks it"));
        self.look_up(name).map_or_else(unknown, Ok)
    }

    fn check_width(start: Cursor, bits: u32, ty: Type, is_loose: bool) -> Parsed {
        if bits == ty.bits || (is_loose && bits > ty.bits) {
            return Ok(());
        }
        start.fail(format!("`{}` has {bits} bits where {} are needed", start.peek(), ty.bits))
    }

    /// A register to write, which may be wider than its type if `is_loose`.
    pub fn target(&mut self, ty: Type, is_loose: bool) -> Parsed<Operand> {
        let start = self.cursor;
        if self.cursor.eat("_") {
            return Ok(self.out.temporary(ty.is_wide()));
        }
        match self.meaning()? {
            Meaning::Register { operand, bits } => {
                Self::check_width(start, bits, ty, is_loose).map(|()| operand)
            }
            _ => start.unexpected("a register"),
        }
    }

    /// A value to read, in a row of its type's width.
    pub fn source(&mut self, ty: Type, is_loose: bool) -> Parsed<Operand> {
        if self.cursor.is_at_literal() {
            return self.cursor.literal(ty).map(Operand::Constant);
        }
        if ty == Type::PRED && self.cursor.eat("!") {
            let predicate = self.target(ty, false)?;
            return Ok(self.out.compute("not.pred", None, &[predicate]));
        }
        let start = self.cursor;
        let value = match self.meaning() {
            Ok(Meaning::Register { operand, bits }) => {
                Self::check_width(start, bits, ty, is_loose)?;
                operand
            }
            Ok(Meaning::Fixed(_, address)) => {
                Operand::Constant(self.offset()?.wrapping_add(address as u64))
            }
            Ok(Meaning::Late(_, special)) => {
                let terms = [self.out.read(special, true), Operand::Constant(self.offset()?)];
                self.out.compute("add.u64", None, &terms)
            }
            Err(unknown) => {
                let special = special_register(start.peek()).ok_or(unknown)?;
                self.out.read(special, matches!(special, Special::Timer))
            }
        };
        Ok(self.out.resized(value, ty.is_wide()))
    }

    /// A source after a comma.
    pub fn next_source(&mut self, ty: Type) -> Parsed<Operand> {
        self.cursor.expect(",")?;
        self.source(ty, false)
    }

    /// One operand, or `count` of them in braces.
    pub fn vector(
        &mut self,
        count: usize,
        operand: impl Fn(&mut Self) -> Parsed<Operand>,
    ) -> Parsed<[Operand; 4]> {
        let (mut operands, is_braced) =
            ([Operand::None; 4], count > 1 || self.cursor.peek() == "{");
        for (index, slot) in operands[..count].iter_mut().enumerate() {
            if is_braced {
                self.cursor.expect(if index == 0 { "{" } else { "," })?;
            }
            *slot = operand(self)?;
        }
        if is_braced {
            self.cursor.expect("}")?;
        }
        Ok(operands)
    }

    fn offset(&mut self) -> Parsed<u64> {
        let has_offset = self.cursor.eat("+") || self.cursor.peek() == "-";
        if has_offset { self.cursor.literal(Type::U64) } else { Ok(0) }
    }

    /// Reads `[base+offset]`. If the base is a variable, also returns the space that it is in.
    pub fn address(&mut self) -> Parsed<(Operand, u64, Option<Space>)> {
        self.cursor.expect("[")?;
        let (base, space) = if self.cursor.is_at_literal() {
            (Operand::Constant(self.cursor.literal(Type::U64)?), None)
        } else {
            match self.meaning()? {
                Meaning::Register { operand, .. } => (operand, None),
                Meaning::Fixed(space, address) => (Operand::Constant(address as u64), Some(space)),
                Meaning::Late(space, special) => (self.out.read(special, true), Some(space)),
            }
        };
        let offset = self.offset()?;
        self.cursor.expect("]").map(|()| (base, offset, space))
    }
}
