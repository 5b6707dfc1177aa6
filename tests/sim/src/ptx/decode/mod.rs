//! Turns PTX text into kernels that are ready to run.

mod body;
mod emit;
mod form;
mod instruction;
mod names;
mod operands;
mod rows;

use std::sync::Arc;

use self::names::Meaning;
use self::operands::{Decoder, place};
use super::kernel::{Action, Entry, Global, Kernel, Op};
use super::read::{Cursor, Error, Function, Module, Parsed, line_number, quote_line, tokenise};
use super::types::Space;
use crate::device::SHARED;
use crate::status::{INVALID_PTX, Rejection, UNSUPPORTED_PTX_VERSION};

const NEWEST_VERSION: (u32, u32) = (9, 0);
/// A thread's limit on every GPU.
const MAX_LOCAL: usize = 512 << 10;

#[derive(Default)]
pub struct Program {
    /// A cubin's kernels have no code that can be run.
    pub kernels: Vec<(Entry, Option<Arc<Kernel>>)>,
    pub globals: Vec<Global>,
}

/// Loads PTX for a GPU of architecture `arch`.
pub fn load(text: &str, arch: u32) -> Result<Program, Rejection> {
    if u32::try_from(text.len()).is_err() {
        return Err((INVALID_PTX, "error: the PTX is longer than 4 GiB".into()));
    }
    let reject = |error: Box<Error>| {
        (INVALID_PTX, format!("error at PTX {}: {}", quote_line(text, error.at), error.reason))
    };
    let tokens = tokenise(text);
    let (mut cursor, mut module) = (Cursor::new(text, &tokens), Module::default());
    module.parse_header(&mut cursor).map_err(reject)?;
    let Module { version: (major, minor), target: (target, is_specific), .. } = module;
    if (major, minor) > NEWEST_VERSION {
        let log = format!("error: Unsupported .version {major}.{minor}; the newest is 9.0");
        return Err((UNSUPPORTED_PTX_VERSION, log));
    }
    if target > arch || (is_specific && target != arch) {
        return Err((INVALID_PTX, format!("error: .target sm_{target} cannot run on sm_{arch}")));
    }
    module.parse_rest(&mut cursor).map_err(reject)?;

    let (source, mut program) = (Arc::from(text), Program::default());
    let (mut counted, mut line) = (0, 1);
    for function in module.functions.iter().filter(|function| function.is_entry) {
        let (mut entry, kernel) = kernel(&module, function, &source).map_err(|mut error| {
            error.reason = format!("{}, in kernel `{}`", error.reason, function.name);
            reject(error)
        })?;
        line += line_number(&text[counted as usize..], function.at - counted) - 1;
        (counted, entry.line) = (function.at, Some(line));
        program.kernels.push((entry, Some(Arc::new(kernel))));
    }
    let globals = module.variables.into_iter().filter(|v| v.space == Some(Space::Global));
    program.globals.extend(globals.map(|v| Global {
        name: v.name.into(),
        len: v.len,
        initial: v.initial,
    }));
    Ok(program)
}

fn kernel<'a>(
    module: &'a Module<'a>,
    function: &Function<'a>,
    source: &Arc<str>,
) -> Parsed<(Entry, Kernel)> {
    let (mut d, mut params, name) =
        (Decoder::new(module, function.body), Vec::new(), function.name);
    for param in &function.params {
        let start = place(&mut d.param_bytes, param);
        params.push(start..d.param_bytes);
        d.scope().names.insert(param.name, Meaning::Fixed(Space::Param, start));
    }
    body::function(&mut d, 0)?;
    d.out.guard = emit::ALWAYS;
    d.out.push(Action::Exit, &[], &[]);
    for (space, used, most) in
        [("shared", d.shared_bytes, SHARED as usize), ("local", d.local_bytes, MAX_LOCAL)]
    {
        if used > most {
            let reason =
                format!("'{name}' uses too much {space} data ({used:#x} bytes, {most:#x} max)");
            return Err(Box::new(Error { at: function.at, reason }));
        }
    }

    let mut ops = d.out.ops;
    exit_early(&mut ops);
    let shared_sizes = ops.iter().filter_map(|op| match op.action {
        Action::Access(access) if matches!(access.space, Space::Shared | Space::Generic) => {
            Some(access.bytes())
        }
        _ => None,
    });
    let dynamic = module.variables.iter().filter(|v| v.space == Some(Space::Shared) && v.len == 0);
    let dynamic_shared_start =
        d.shared_bytes.next_multiple_of(dynamic.map(|v| v.align).max().unwrap_or(1));
    let largest_block = function.required_block.or(function.max_block);
    let entry = Entry {
        name: name.into(),
        params,
        static_shared: dynamic_shared_start as u32,
        max_threads: largest_block.map(|block| block.into_iter().fold(1, u32::saturating_mul)),
        required_block: function.required_block,
        line: None,
    };
    let kernel = Kernel {
        name: name.into(),
        source: source.clone(),
        shared_granule: shared_sizes.min().unwrap_or(16),
        orders_blocks: d.orders_blocks,
        waits_for_grid: d.waits_for_grid,
        rows: rows::assign(&mut ops, d.out.last_register as usize + 1),
        ops,
        local_bytes: d.local_bytes,
        dynamic_shared_start,
    };
    Ok((entry, kernel))
}

/// Makes a branch to an exit an exit, so that no barrier waits for threads that only have to leave.
fn exit_early(ops: &mut [Op]) {
    for index in (0..ops.len()).rev() {
        if matches!(ops[index].action, Action::Branch(target) if ops[target].always_exits()) {
            ops[index].action = Action::Exit;
        }
    }
}
