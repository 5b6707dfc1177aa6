//! One branch for the rare operands of a whole group of elements.
//!
//! ptxas moves no instruction across a branch, so with a branch for each element, a thread's elements would not
//! overlap. The rare way is a loop that rotates registers, so it needs little code and no local memory.

use super::kernel::Kernel;
use super::number::PtxNumber;
use super::value::{Predicate, Value, assign};

/// The results of `usual` for each element, unless that calls one of them rare. Then they are those of `general`,
/// which must agree with `usual` on the others, or an element's bits would depend on its neighbours.
pub(super) fn with_fallback<'k, T: PtxNumber, const N: usize, const M: usize>(
    k: Kernel<'k>,
    elements: &[[Value<'k, T>; N]],
    usual: impl Fn([Value<'k, T>; N]) -> ([Value<'k, T>; M], Predicate<'k>),
    general: impl Fn([Value<'k, T>; N]) -> [Value<'k, T>; M],
) -> Vec<[Value<'k, T>; M]> {
    let (mut results, mut has_rare) = (Vec::new(), k.constant(false));
    for &operands in elements {
        let (values, is_rare) = usual(operands);
        results.push(values.map(Value::copied));
        has_rare = has_rare | is_rare;
    }
    k.when(has_rare, || assign(results.as_flattened(), &in_turn(k, elements, &general)));
    results
}

/// Each round takes the operands at the front of a queue, and puts their results at its back.
fn in_turn<'k, T: PtxNumber, const N: usize, const M: usize>(
    k: Kernel<'k>,
    elements: &[[Value<'k, T>; N]],
    function: impl Fn([Value<'k, T>; N]) -> [Value<'k, T>; M],
) -> Vec<Value<'k, T>> {
    if let [only] = elements {
        return function(*only).into();
    }
    let width = N.max(M);
    let padded =
        |values: &[Value<'k, T>]| Vec::from_iter(values.iter().copied().cycle().take(width));
    let queue = elements.iter().flat_map(|operands| padded(operands)).collect();
    let queue = k.rounds(k.constant(elements.len() as u32), queue, |_, queue| {
        k.forbid_unrolling();
        [&queue[width..], &padded(&function(std::array::from_fn(|index| queue[index])))].concat()
    });
    queue.chunks(width).flat_map(|results| &results[..M]).copied().collect()
}
