//! Seeded operands that favour the edges. A type is its name in PTX, such as `s32`.

use fastrand::Rng;

pub fn bits(ty: &str) -> u32 {
    ty.trim_start_matches(char::is_alphabetic).parse().unwrap_or(1)
}

/// The size of the register that holds the type.
pub fn register_bits(ty: &str) -> u32 {
    if bits(ty) == 8 { 16 } else { bits(ty) }
}

pub fn fraction_bits(ty: &str) -> Option<u32> {
    [("bf16", 7), ("f16", 10), ("f32", 23), ("f64", 52)]
        .iter()
        .find(|row| row.0 == ty)
        .map(|row| row.1)
}

fn ones(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

pub fn is_nan(ty: &str, value: u64) -> bool {
    let size = ones(bits(ty) - 1);
    fraction_bits(ty).is_some_and(|fraction| value & size > size & !ones(fraction))
}

pub fn random(rng: &mut Rng, ty: &str) -> u64 {
    let width = register_bits(ty);
    let Some(fraction) = fraction_bits(ty) else { return pattern(rng, width) };
    let top = ones(width - 1 - fraction);
    let exponent = match rng.u8(..8) {
        0 => rng.choice([0, 0, 1, 2, top - 1, top, top]).unwrap(),
        1 => rng.u64(..=top),
        // Where integers and shorter floats overflow or underflow.
        2 => {
            let edges =
                [7, 8, 15, 16, 23, 31, 32, 52, 63, 64, 127, -14, -24, -25, -126, -133, -149];
            (top / 2).saturating_add_signed(rng.choice(edges).unwrap()).min(top)
        }
        _ => top / 2 - 4 + rng.u64(..12),
    };
    let digits = if rng.u8(..6) == 0 { 0 } else { pattern(rng, fraction) };
    let value = rng.u64(..2) << (width - 1) | exponent << fraction | digits;
    // PTX does not say what signalling NaNs do.
    value | u64::from(is_nan(ty, value)) << (fraction - 1)
}

fn pattern(rng: &mut Rng, width: u32) -> u64 {
    let value = match rng.u8(..8) {
        0 => rng.i64(-2..=2) as u64,
        1 => rng.u64(..70),
        2 => (1u64 << rng.u32(..width)).wrapping_add_signed(rng.i64(-1..=1)),
        3 => (1u64 << (width - 1)).wrapping_add_signed(rng.i64(-1..=1)),
        // Trailing zeros make ties in rounding.
        4 => rng.u64(..) << rng.u32(..width),
        _ => rng.u64(..),
    };
    value & ones(width)
}

/// The value of an `f32` or an `f64`.
pub fn number(ty: &str, value: u64) -> f64 {
    if ty == "f32" { f32::from_bits(value as u32).into() } else { f64::from_bits(value) }
}

pub fn show(ty: &str, value: u64) -> String {
    match ty {
        "f32" | "f64" => format!("{value:#x} ({:e})", number(ty, value)),
        _ => format!("{value:#x}"),
    }
}
