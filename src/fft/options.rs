//! The choices that builders take.

/// Which way a transform goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// From signal to spectrum, with `exp(-2πi jk/n)`.
    Forward,
    /// From spectrum to signal, with `exp(+2πi jk/n)`.
    Inverse,
}

/// Where the factor `1/n` goes: NumPy's `norm`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scaling {
    /// On the inverse.
    #[default]
    Backward,
    /// On the forward transform.
    Forward,
    /// `1/√n` on both, which keeps the energy.
    Ortho,
    /// On neither, as in cuFFT.
    None,
}

impl Scaling {
    pub(super) fn factor(self, direction: Direction, points: usize) -> f64 {
        match (self, direction) {
            (Self::Backward, Direction::Inverse) | (Self::Forward, Direction::Forward) => {
                1.0 / points as f64
            }
            (Self::Ortho, _) => 1.0 / (points as f64).sqrt(),
            _ => 1.0,
        }
    }
}

/// The elements of an array that multiplies a transform's input or output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Factor {
    /// `T`, such as a window.
    Real,
    /// `Complex<T>`, such as a phase.
    Complex,
}

impl Factor {
    pub(super) fn parts(self) -> usize {
        1 + usize::from(self == Self::Complex)
    }
}

/// Whether scaling and factors run inside the transform's kernels, saving a pass over memory each.
///
/// Fusing can halve a job's time or double it, so prefer [`Measured`](Self::Measured). It applies
/// to dense `f32` and `f64` transforms, needs NVRTC, and adds up to a few seconds of planning. A
/// fused [`Form`] is used only after it has matched the unfused one on random data of the full size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fusion {
    /// Never fuse. Nothing is compiled.
    #[default]
    Off,
    /// Use the most fused form that works, and log why others did not. No NVRTC is an error.
    On,
    /// Time each form and keep the fastest. If a library is missing, log why and do not fuse.
    Measured,
    /// Use exactly these forms, or fail. A plan's `fusion()` returns its choice as this variant.
    Exact {
        /// The form of the forward transform.
        forward: Form,
        /// The form of the inverse transform.
        inverse: Form,
    },
}

/// How one transform does its scaling and factors.
///
/// The forms that load or store are cuFFT's LTO callbacks. They need cuFFT 11.3 and nvJitLink, and
/// a transform that is one cuFFT call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Form {
    /// Separate kernels do it.
    Unfused,
    /// The scaling and the factor before are applied as cuFFT loads the input.
    Load,
    /// The scaling and the factor after are applied as cuFFT stores the output.
    Store,
    /// Both factors are fused.
    LoadAndStore,
    /// Kernels compiled for this shape do the transform too, in place of cuFFT. It applies to complex
    /// transforms whose axes are powers of two from 16 to 16,384 (8,192 in `f64`).
    Generated,
}

impl Form {
    pub(super) fn loads(self) -> bool {
        matches!(self, Self::Load | Self::LoadAndStore)
    }

    pub(super) fn stores(self) -> bool {
        matches!(self, Self::Store | Self::LoadAndStore)
    }
}
