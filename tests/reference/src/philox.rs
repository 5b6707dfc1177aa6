//! Philox4x32-10 as in Salmon and others' paper, and the numbers that jobs make of it.

use std::f64::consts::TAU;

pub fn philox(mut counter: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let first = u64::from(counter[0]) * 0xD251_1F53;
        let second = u64::from(counter[2]) * 0xCD9E_8D57;
        counter = [
            (second >> 32) as u32 ^ counter[1] ^ key[0],
            second as u32,
            (first >> 32) as u32 ^ counter[3] ^ key[1],
            first as u32,
        ];
        key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
    }
    counter
}

fn words(seed: u64, place: u64, stream: u32) -> [u64; 2] {
    let counter = [place as u32, (place >> 32) as u32, stream, 0];
    let [a, b, c, d] = philox(counter, [seed as u32, (seed >> 32) as u32]).map(u64::from);
    [a << 32 | b, c << 32 | d]
}

/// The uniform number at a place, for a type with this many significant bits.
pub fn uniform_at(seed: u64, place: u64, bits: u32) -> f64 {
    (words(seed, place, 0)[0] >> (64 - bits)) as f64 / (1u64 << bits) as f64
}

/// The normal number at a place. Its fractions are rounded as the device's are, since a logarithm near 1 shows that.
pub fn normal_at(seed: u64, place: u64, is_single: bool) -> f64 {
    let fraction = |word: u64, offset: f32| match is_single {
        true => f64::from((word >> 32) as f32 + offset) / 2f64.powi(32),
        false => (word as f64 + f64::from(offset)) / 2f64.powi(64),
    };
    let (row, members) = (place / 32, if is_single { 4 } else { 2 });
    let words = words(seed, row / members * 32 + place % 32, 1);
    let own = words[row as usize / 2 % 2];
    let [radius, angle] = if is_single { [own, own << 32] } else { words };
    let (sine, cosine) = (TAU * (fraction(angle, 0.0) - 0.5)).sin_cos();
    (-2.0 * fraction(radius, 0.5).ln()).sqrt() * if row % 2 == 1 { sine } else { cosine }
}
