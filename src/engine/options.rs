//! The choices that builders take.

pub use crate::graph::{Direction, Mode};

/// Where the factor `1/n` goes: NumPy's `norm`.
///
/// ```
/// # use cuguard::{*, fft::*}; cuguard_doctest::start!(context, stream);
/// // numpy.fft.fft(x, norm="ortho")
/// let plan = FftPlan::<Complex<f64>>::builder(&[16]).scaling(Scaling::Ortho).build(&context)?;
/// let mut data = stream.upload(&[Complex::ONE; 16])?;
/// plan.forward_in_place(&stream, &mut data)?;
/// assert!((stream.download(&data)?[0] - 4.0).norm() < 1e-12);
/// # Ok::<(), Error>(())
/// ```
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
    pub(crate) fn factor(self, direction: Direction, points: usize) -> f64 {
        match (self, direction) {
            (Self::Backward, Direction::Inverse) | (Self::Forward, Direction::Forward) => {
                1.0 / points as f64
            }
            (Self::Ortho, _) => 1.0 / (points as f64).sqrt(),
            _ => 1.0,
        }
    }
}

/// Which kernels do a job. The crate's own kernels scale, pad, multiply and run closures as part of the
/// transform. With cuFFT, each of those is a separate pass over memory.
///
/// ```
/// # use cuguard::{*, fft::*}; cuguard_doctest::start!(context, stream);
/// let builder = FftPlan::<Complex<f32>>::builder(&[4, 64]).axes(&[1]);
/// let fastest: Fusion = builder.clone().fusion(Fusion::Measured).build(&context)?.fusion();
/// assert_eq!(builder.fusion(fastest).build(&context)?.fusion(), fastest); // measures nothing
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fusion {
    /// Use cuFFT as it is, with separate kernels for the rest. The manual's page on transforms lists
    /// the inputs for which cuFFT's answer is not NumPy's.
    Off,
    /// Use the crate's own kernels. If they cannot do the job, log why and use cuFFT.
    On,
    /// Time each form, and several designs of the crate's kernels, and keep the fastest. That takes up to
    /// a few seconds and arrays of the full size, so the winner is remembered in the disk cache.
    Measured,
    /// Use exactly these forms, or fail. A plan's `fusion()` returns its choice as this variant.
    Exact {
        /// The form of the forward transform.
        forward: Form,
        /// The form of the inverse transform.
        inverse: Form,
    },
    /// Choose by rule, with no timing. The crate's own kernels do the job unless cuFFT is as fast,
    /// or the job is too small to repay compiling them.
    #[default]
    Auto,
}

/// One way to run a job.
///
/// ```
/// # use cuguard::{*, fft::*}; cuguard_doctest::start!(context, stream);
/// let own_kernels = Fusion::Exact { forward: Form::Generated, inverse: Form::Generated };
/// let plan = FftPlan::<Complex<f32>>::builder(&[4096]).fusion(own_kernels).build(&context)?;
/// assert_eq!(plan.fusion(), own_kernels);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Form {
    /// cuFFT transforms, and separate kernels do the rest.
    Unfused,
    /// The crate's own kernels, compiled for this shape, do it all. They need only the driver, and take
    /// any layout with axes of up to 2^30 points.
    Generated,
    /// A [`Convolution`](crate::fft::Convolution) sums each output's products, with no transform. It needs only
    /// the driver, and its time grows with the size of the output times that of the kernel.
    Direct,
}

impl Form {
    /// This form in both directions.
    pub(crate) const fn pinned(self) -> Fusion {
        Fusion::Exact { forward: self, inverse: self }
    }
}

/// For jobs that only the crate's own kernels do well.
pub(crate) const GENERATED: Fusion = Form::Generated.pinned();
