//! How numbers are stored.

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(not(feature = "half"), allow(dead_code))]
pub enum Format {
    F16,
    Bf16,
    F32,
    F64,
}

impl Format {
    pub(crate) fn name(self) -> &'static str {
        ["f16", "bf16", "f32", "f64"][self as usize]
    }

    /// The size of a real number, or with `complex` of a pair.
    pub(crate) fn bytes(self, complex: bool) -> usize {
        [2, 2, 4, 8][self as usize] << usize::from(complex)
    }

    /// The format that arithmetic on this one is done in.
    pub(crate) fn computed(self) -> Self {
        if self.is_half() { Self::F32 } else { self }
    }

    pub(crate) fn is_half(self) -> bool {
        self.bytes(false) == 2
    }
}
