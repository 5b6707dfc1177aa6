//! Cosine and sine transforms, one product at a time.

use crate::C64;
use std::f64::consts::{PI, SQRT_2};

/// SciPy's `norm`.
#[derive(Clone, Copy, Debug)]
pub enum Norm {
    Backward,
    Forward,
    Ortho,
}

/// SciPy's `dct` or `dst` of a line of `len` elements.
#[derive(Clone, Copy)]
pub struct Cosine {
    pub kind: u8,
    pub is_sine: bool,
    pub norm: Norm,
    pub len: usize,
}

impl Cosine {
    /// Output `k` for the line that starts `values`, with its elements `stride` apart.
    pub fn output(self, values: &[C64], stride: usize, k: usize) -> C64 {
        (0..self.len).map(|n| values[n * stride] * self.weight(k, n)).sum()
    }

    /// SciPy's weight of input `n` in output `k` of a forward transform.
    fn weight(self, k: usize, n: usize) -> f64 {
        let Self { kind, is_sine, norm, len } = self;
        let half = match (kind, is_sine) {
            (1, false) => len - 1,
            (1, true) => len + 1,
            _ => len,
        };
        // Twice each index, with the half step that its side has.
        let doubled = |at: usize, is_shifted: bool| {
            2 * at + if is_shifted { 1 } else { 2 * usize::from(is_sine) }
        };
        let [k, n] = [doubled(k, kind > 2), doubled(n, kind.is_multiple_of(2))];
        let angle = PI * (k * n % (8 * half)) as f64 / (4 * half) as f64;
        let (wave, is_end) = (if is_sine { angle.sin() } else { angle.cos() }, |at: usize| {
            at == 0 || at == 2 * half
        });
        let plain = wave * if is_end(n) { 1.0 } else { 2.0 };
        match norm {
            Norm::Ortho => {
                plain * SQRT_2.powi(i32::from(is_end(n)) - i32::from(is_end(k)))
                    / (2.0 * half as f64).sqrt()
            }
            Norm::Forward => plain / (2 * half) as f64,
            Norm::Backward => plain,
        }
    }
}
