//! Records the operations of the closure that this thread is running.
//!
//! An `Expr` has no lifetime, so one can leave its closure. It carries its trace's number, and any
//! other trace that meets it fails.

use super::formula::{Formula, Node};
use crate::codegen::Operation;
use crate::error::{Result, ensure};
use crate::shape::ElementType;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};

/// In the units of [`Node::size`]. Compiling this much takes seconds.
const LARGEST_SIZE: usize = 16_384;
/// Sets of them are the bits of a word.
pub(super) const MOST_OPERANDS: usize = 64;

thread_local! {
    static TAPE: RefCell<Option<Tape>> = const { RefCell::new(None) };
}

/// One real value of some trace. The default belongs to none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Symbol {
    trace: u64,
    node: usize,
}

/// The types of a closure's arguments or results, with the symbols of their parts.
///
/// Only a trace can make one, since a sealed trait's methods can be called through a bound.
#[derive(Debug)]
pub struct Slots {
    pub(super) types: Vec<ElementType>,
    pub(super) parts: Vec<Symbol>,
}

#[derive(Default)]
struct Tape {
    trace: u64,
    nodes: Vec<Node>,
    known: FxHashMap<Node, usize>,
    size: usize,
    has_stray: bool,
}

impl Tape {
    fn node_of(&mut self, symbol: &Symbol) -> usize {
        self.has_stray |= symbol.trace != self.trace;
        symbol.node
    }

    fn add(&mut self, node: Node) -> Symbol {
        let mut index = self.known.get(&node).copied();
        // A closure that is past the limit takes no more memory.
        if index.is_none() && self.size <= LARGEST_SIZE {
            self.size += node.size();
            index = Some(*self.known.entry(node.clone()).or_insert(self.nodes.len()));
            self.nodes.push(node);
        }
        Symbol { trace: self.trace, node: index.unwrap_or(0) }
    }
}

impl Symbol {
    /// `node` gets the way from a symbol to its node.
    pub(super) fn recorded(node: impl FnOnce(&mut dyn FnMut(Self) -> usize) -> Node) -> Self {
        let record = |tape: &mut Tape| {
            let node = node(&mut |symbol| tape.node_of(&symbol));
            tape.add(node)
        };
        let recorded = TAPE.try_with(|tape| tape.borrow_mut().as_mut().map(record));
        recorded.ok().flatten().unwrap_or_default()
    }

    pub(super) fn leaf(node: Node) -> Self {
        Self::recorded(|_| node)
    }

    pub(super) fn apply(operation: Operation, operands: &[Self]) -> Self {
        Self::recorded(|nodes| {
            Node::Apply(operation, operands.iter().copied().map(nodes).collect())
        })
    }
}

/// `run` lists the closure's arguments and its results.
pub(super) fn trace(run: impl FnOnce(&mut [Slots; 2])) -> Result<Formula> {
    static NEXT_TRACE: AtomicU64 = AtomicU64::new(1);
    let tape = Tape { trace: NEXT_TRACE.fetch_add(1, Ordering::Relaxed), ..Tape::default() };
    // A closure may trace another, or panic.
    let _outer = scopeguard::guard(TAPE.replace(Some(tape)), |outer| TAPE.set(outer));
    let mut slots = [(); 2].map(|()| Slots { types: Vec::new(), parts: Vec::new() });
    run(&mut slots);
    let (mut tape, [inputs, outputs]) = (TAPE.take().expect("this trace is the innermost"), slots);
    let results = outputs.parts.iter().map(|part| tape.node_of(part)).collect();
    ensure!(
        !tape.has_stray,
        "the closure uses an `Expr` that was made outside it; pass that value as an argument"
    );
    ensure!(
        tape.size <= LARGEST_SIZE,
        "the closure has more than {LARGEST_SIZE} operations; split it into several"
    );
    let stores = || tape.nodes.iter().any(|node| matches!(node, Node::Store(_)));
    ensure!(!outputs.types.is_empty() || stores(), "the closure returns nothing");
    let count = inputs.types.len() + outputs.types.len();
    ensure!(
        count <= MOST_OPERANDS,
        "the closure has {count} arguments and results, and the limit is {MOST_OPERANDS}"
    );
    Ok(Formula::new(tape.nodes, results, [inputs.types, outputs.types]))
}
