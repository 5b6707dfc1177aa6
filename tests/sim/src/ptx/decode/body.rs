//! Decodes a function's statements. Each call is replaced by the body of the function called.

use super::emit::ALWAYS;
use super::form::Form;
use super::instruction;
use super::names::{Family, Meaning, Scope};
use super::operands::Decoder;
use crate::ptx::kernel::{Action, Special};
use crate::ptx::read::{Error, Parsed, Variable, skip_annotation};
use crate::ptx::registers::Operand;
use crate::ptx::types::Type;

const MAX_CALL_DEPTH: usize = 32;
/// The most operations in a kernel once its calls are replaced, and the most registers.
const MAX_SIZE: usize = 1 << 22;
/// The label that a function's `ret` goes to, which no PTX can spell.
const END: &str = "the end";

/// Decodes from a body's opening brace, with the parameters already in the only scope.
pub fn function(d: &mut Decoder, depth: usize) -> Parsed {
    loop {
        match d.cursor.peek() {
            "{" => {
                d.cursor.take();
                d.scopes.push(Scope::default());
            }
            "}" => {
                d.cursor.take();
                close_scope(d);
                if d.scopes.len() == 1 {
                    break;
                }
            }
            ".reg" => registers(d)?,
            ".local" | ".shared" | ".param" => {
                let variable = Variable::parse(&mut d.cursor)?;
                d.cursor.expect(";")?;
                let meaning = d.allocate(&variable);
                d.scope().names.insert(variable.name, meaning);
            }
            word if word.starts_with('.') && skip_annotation(&mut d.cursor)? => {}
            _ => statement(d, depth)?,
        }
        if d.out.ops.len().max(d.out.last_register as usize) > MAX_SIZE {
            return d
                .cursor
                .fail(format!("the simulator takes at most {MAX_SIZE} instructions or registers"));
        }
    }
    for (op, label) in std::mem::take(&mut d.scope().branches) {
        if label != END {
            let reason = format!("there is no label `{label}`");
            return Err(Box::new(Error { at: d.out.ops[op].at, reason }));
        }
        d.out.ops[op].action = Action::Branch(d.out.ops.len());
    }
    Ok(())
}

/// Resolves the branches to the scope's own labels, and hands the others outwards.
fn close_scope(d: &mut Decoder) {
    let scope = d.scopes.pop().expect("a body starts with a brace");
    for (op, label) in scope.branches {
        match scope.labels.get(label) {
            Some(&target) => d.out.ops[op].action = Action::Branch(target),
            None => d.scope().branches.push((op, label)),
        }
    }
}

fn registers(d: &mut Decoder) -> Parsed {
    d.cursor.take();
    let ty = match d.cursor.peek() {
        ".f16x2" | ".bf16x2" => Some(Type::U32),
        word => word.strip_prefix('.').and_then(Type::named),
    };
    let Some(ty @ Type { bits, .. }) = ty else { return d.cursor.unexpected("a scalar type") };
    d.cursor.take();
    loop {
        let name = d.cursor.name()?;
        if d.cursor.eat("<") {
            let count = d.cursor.count()?.min(MAX_SIZE + 1) as u32;
            d.cursor.expect(">")?;
            let first = d.out.reserve(count);
            d.scope().families.push(Family { prefix: name, first, count, bits });
        } else {
            let operand = d.out.temporary(ty.is_wide());
            d.scope().names.insert(name, Meaning::Register { operand, bits });
        }
        if d.out.last_register as usize > MAX_SIZE {
            return Ok(());
        }
        if !d.cursor.eat(",") {
            return d.cursor.expect(";");
        }
    }
}

fn branch<'a>(d: &mut Decoder<'a>, label: &'a str) {
    let op = d.out.ops.len();
    d.scope().branches.push((op, label));
    d.out.push(Action::Branch(0), &[], &[]);
}

/// A label or an instruction.
fn statement(d: &mut Decoder, depth: usize) -> Parsed {
    let start = d.cursor;
    (d.out.at, d.out.guard) = (start.at(), ALWAYS);
    if d.cursor.eat("@") {
        let wanted = !d.cursor.eat("!");
        d.out.guard = (d.target(Type::PRED, false)?, wanted);
    }
    let word = d.cursor.name()?;
    if d.cursor.eat(":") {
        let op = d.out.ops.len();
        return match d.scope().labels.insert(word, op) {
            None => Ok(()),
            Some(_) => start.fail(format!("the label `{word}` is defined twice")),
        };
    }
    let Some(form) = d.out.form(word) else {
        return start.fail(format!("the simulator lacks the instruction `{word}`"));
    };
    let oldest = form.oldest_target();
    if d.module.target.0 < oldest {
        return start.fail(format!("`{word}` requires .target sm_{oldest} or higher"));
    }
    d.orders_blocks |= form.orders_blocks();
    d.waits_for_grid |= matches!(*form, Form::GridWait);
    match &*form {
        Form::Formula(formula) => instruction::formula(d, formula)?,
        Form::Move(formula) => instruction::move_or_pack(d, formula)?,
        &Form::Access { access, has_result } => instruction::access(d, access, has_result)?,
        &Form::Warp(collective) => instruction::collective(d, collective)?,
        Form::Branch => {
            let label = d.cursor.name()?;
            branch(d, label);
        }
        Form::Call => call(d, depth)?,
        Form::Return => branch(d, END),
        Form::Exit => d.out.push(Action::Exit, &[], &[]),
        Form::Trap => d.out.push(Action::Trap, &[], &[]),
        Form::Sleep => {
            let nanoseconds = d.source(Type::U32, false)?;
            d.out.push(Action::Sleep, &[], &[nanoseconds]);
        }
        Form::Barrier => {
            d.source(Type::U32, false)?;
            if d.cursor.peek() == "," {
                return start.fail(format!("the simulator lacks `{word}` with a thread count"));
            }
            d.out.push(Action::Barrier, &[], &[]);
        }
        Form::ActiveMask => {
            let target = d.target(Type::U32, false)?;
            d.out.push(Action::Read(Special::ActiveMask), &[target], &[]);
        }
        Form::Fence | Form::GridWait | Form::Ignored => return d.cursor.skip_past(";"),
    }
    d.cursor.expect(";")
}

/// Gives each of a function's parameters, or results, the meaning of the caller's operand.
fn bind<'a>(
    d: &mut Decoder<'a>,
    variables: &[Variable<'a>],
    scope: &mut Scope<'a>,
    are_results: bool,
) -> Parsed {
    for (index, variable) in variables.iter().enumerate() {
        d.cursor.expect(if index == 0 { "(" } else { "," })?;
        let (element, bits) = (variable.element, variable.element.bits);
        let meaning = match variable.space {
            Some(_) => d.meaning()?,
            None if are_results => Meaning::Register { operand: d.target(element, false)?, bits },
            None => {
                let (value, operand) =
                    (d.source(element, false)?, d.out.temporary(element.is_wide()));
                d.out.copy(operand, value);
                Meaning::Register { operand, bits }
            }
        };
        scope.names.insert(variable.name, meaning);
    }
    if variables.is_empty() && !d.cursor.eat("(") { Ok(()) } else { d.cursor.expect(")") }
}

fn call(d: &mut Decoder, depth: usize) -> Parsed {
    let mut ahead = d.cursor;
    if ahead.eat("(") {
        ahead.skip_past(")")?;
        ahead.expect(",")?;
    }
    let (name, mut functions) = (ahead.peek(), d.module.functions.iter());
    let Some(callee) = functions.find(|function| function.name == name && !function.is_entry)
    else {
        return ahead.fail(format!(
            "unresolved function `{name}`: the simulator calls only those that the module defines"
        ));
    };
    if depth == MAX_CALL_DEPTH {
        return ahead
            .fail(format!("the simulator lacks recursion, and calls over {MAX_CALL_DEPTH} deep"));
    }
    let mut scope = Scope::default();
    bind(d, &callee.results, &mut scope, true)?;
    d.cursor.eat(",");
    d.cursor.expect(name)?;
    d.cursor.eat(",");
    bind(d, &callee.params, &mut scope, false)?;

    let (skip, (predicate, wanted)) = (d.out.ops.len(), d.out.guard);
    if predicate != Operand::None {
        d.out.guard = (predicate, !wanted);
        d.out.push(Action::Branch(0), &[], &[]);
    }
    let caller = (std::mem::replace(&mut d.scopes, vec![scope]), d.cursor);
    d.cursor = callee.body;
    function(d, depth + 1)?;
    (d.scopes, d.cursor) = caller;
    if predicate != Operand::None {
        d.out.ops[skip].action = Action::Branch(d.out.ops.len());
    }
    Ok(())
}
