//! Rounding to `bf16`, for which older GPUs have no instruction.

#[cfg(feature = "expr")]
use super::value::Value;

/// The first major compute capability that has it.
pub(super) const ROUNDS_TO_BF16: u32 = 8;
/// With 0 as its second number, this form gives the bits of an `f32`.
const ROUND_PAIR: &str = "cvt.rn.bf16x2.f32";

/// The nearest, and on a tie the even one, in the upper half of a word. The lower half is 0.
#[cfg(feature = "expr")]
pub(super) fn round_to_bf16(value: Value<f32>) -> Value<u32> {
    let operands = format!("{}, 0f00000000", value.in_register().operand);
    Value::computed(value.listing, format_args!("{ROUND_PAIR}"), operands)
}

/// A module that gets the same bits without that instruction.
pub(super) fn with_bf16_by_integers(module: &str) -> String {
    let of_line = |line: &str| {
        let mut operands = line.trim_start().strip_prefix(ROUND_PAIR)?.split(',').map(str::trim);
        let (to, from) = operands.next().zip(operands.next())?;
        Some(format!(
            "\t{{\n\t.reg .b32 odd;\n\t.reg .pred is_number;\n\tmov.b32 {to}, {from};\n\
             \tbfe.u32 odd, {to}, 16, 1;\n\tadd.u32 {to}, {to}, odd;\n\tadd.u32 {to}, {to}, 0x7fff;\n\
             \tand.b32 {to}, {to}, 0xffff0000;\n\tsetp.num.f32 is_number, {from}, {from};\n\
             \tselp.b32 {to}, {to}, 0x7fff0000, is_number;\n\t}}\n"
        ))
    };
    module.split_inclusive('\n').map(|line| of_line(line).unwrap_or_else(|| line.into())).collect()
}
