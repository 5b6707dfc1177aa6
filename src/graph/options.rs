//! The choices that both a job's nodes and the builders of `fft` take.

/// Which way a transform goes.
///
/// ```
/// # use cuguard::{*, fft::*}; cuguard_doctest::start!(context, stream);
/// let builder = FftPlan::<Real<f32>>::builder(&[4096]).only(Direction::Inverse);
/// let synthesis = builder.build(&context)?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// From signal to spectrum, with `exp(-2πi jk/n)`.
    Forward,
    /// From spectrum to signal, with `exp(+2πi jk/n)`.
    Inverse,
}

/// Which part of a convolution to keep, as in SciPy.
///
/// ```
/// # use cuguard::{*, fft::*}; cuguard_doctest::start!(context, stream);
/// let valid = Convolution::<Real<f32>>::builder(&[1000], &[101]).mode(Mode::Valid).build(&context)?;
/// assert_eq!(valid.output_shape(), [900]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// Everywhere that the two overlap: `n + k - 1` along each axis.
    #[default]
    Full,
    /// The middle of that, in the signal's shape.
    Same,
    /// Only where one lies wholly inside the other: `|n - k| + 1`.
    Valid,
}
