//! The arithmetic of an all-reduce.

use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use half::{bf16, f16};

/// Combines one rank's values into those so far.
pub type Fold = fn(&mut [u8], &[u8], i32);

fn fold<T: Pod + PartialOrd>(
    sums: &mut [u8],
    terms: &[u8],
    op: i32,
    arithmetic: [fn(T, T) -> T; 2],
) {
    for (sum, term) in sums.chunks_mut(size_of::<T>()).zip(terms.chunks(size_of::<T>())) {
        let [a, b]: [T; 2] = [&*sum, term].map(pod_read_unaligned);
        let result = match op {
            0 | 1 => arithmetic[op as usize](a, b),
            _ if (a > b) == (op == 2) => a,
            _ => b,
        };
        sum.copy_from_slice(bytes_of(&result));
    }
}

macro_rules! types {
    ($($type:ty: $add:ident $multiply:ident),+) => {
        [$((size_of::<$type>(), |sums, terms, op| fold(sums, terms, op, [<$type>::$add, <$type>::$multiply]))),+]
    };
}

/// The size of an `ncclDataType_t`, and its arithmetic.
pub fn data_type(number: i32) -> Option<(usize, Fold)> {
    use std::ops::{Add, Mul};
    let types: [(usize, Fold); 10] = types!(
        i8: wrapping_add wrapping_mul, u8: wrapping_add wrapping_mul,
        i32: wrapping_add wrapping_mul, u32: wrapping_add wrapping_mul,
        i64: wrapping_add wrapping_mul, u64: wrapping_add wrapping_mul,
        f16: add mul, f32: add mul, f64: add mul, bf16: add mul
    );
    types.get(usize::try_from(number).ok()?).copied()
}
