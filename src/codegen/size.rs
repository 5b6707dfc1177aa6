//! How much code each operation becomes, which is what a kernel costs to compile.

use super::angle::Circular::Tan;
use super::dynamic::Operation;
use crate::shape::Primitive;

impl Operation {
    /// Roughly the instructions that ptxas makes of it for sm_90, and more for each branch. `operand` is the type of
    /// its first operand.
    pub fn size(self, operand: Primitive) -> usize {
        use Operation::*;
        let [narrow, wide] = match self {
            Div | Rem if !operand.is_float() => [40, 60],
            Div => [23, 40],
            Rem => [120, 300],
            Sqrt => [12, 25],
            Min | Max => [2, 4],
            Circular(Tan) => [60, 120],
            Circular(_) => [40, 80],
            Call("copysign") => [1, 1],
            Call("reciprocal") => [5, 10],
            Call("quotient") => [10, 16],
            Call("exp") => [10, 40],
            Call("hypot") => [20, 45],
            Call("log" | "log2" | "log10") => [25, 70],
            Call("asin" | "atan" | "cosh" | "erf") => [22, 70],
            Call("sinpi" | "cospi") => [25, 60],
            Call("acos" | "sinh" | "tanh") => [30, 130],
            Call("atan2") => [45, 100],
            Call("cyl_bessel_i0" | "cyl_bessel_i1") => [70, 200],
            Call("pow") => [90, 150],
            Call(name) => unreachable!("math.cu has no {name}"),
            _ => [1, 1],
        };
        if operand.bytes() == 8 { wide } else { narrow }
    }
}
