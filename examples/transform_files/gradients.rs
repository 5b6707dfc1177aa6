//! The cases of `scripts/checks/autograd.py`. Each is a function of the input `x` and the operand `w`.
//!
//! The file `seed` has a complex number for each element of the result. The output is the result as complex numbers,
//! then the vector-Jacobian product for `x`, then that for `w`.

use super::{Case, Result};
use cuguard::expr::{Array, Expr, Float, Inexact};
use cuguard::fft::{Mode, Precision, Real, Scaling};
use cuguard::job::{Band, Boundary, Job, Results, concatenate, constant, repeat, stack};
use cuguard::signal::*;
use cuguard::{Complex, bytemuck};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// The case's last word is its name, and perhaps an option after a `+`.
#[derive(Clone)]
struct Named {
    name: String,
    option: String,
    scaling: Scaling,
}

impl Case<'_> {
    pub fn gradient(&self, kind: &str, precision: &str) -> Result {
        match (kind, precision) {
            ("real", "f32") => self.differentiate(of_reals::<f32>),
            ("real", "f64") => self.differentiate(of_reals::<f64>),
            ("complex", "f32") => self.differentiate(of_complex::<f32>),
            ("complex", "f64") => self.differentiate(of_complex::<f64>),
            _ => Err(format!("unknown type `{kind} {precision}`").into()),
        }
    }

    fn differentiate<E>(&self, function: fn(&Named, Expr<E>, Expr<E>) -> Outcome<E>) -> Result
    where
        E: Inexact + Results<Exprs = Expr<E>, Arrays = Array<E>>,
    {
        let (stream, (name, option)) =
            (self.stream, self.option.split_once('+').unwrap_or((self.option, "")));
        let scaling = Case { option, shape: Vec::new(), along: Vec::new(), ..*self }.scaling();
        let named = Named {
            name: name.into(),
            option: option.into(),
            scaling: scaling.unwrap_or_default(),
        };
        let is_unknown = Arc::new(AtomicBool::new(false));
        let noted = is_unknown.clone();
        let job = Job::new(move |x: Expr<E>, w: Expr<E>| {
            function(&named, x, w).unwrap_or_else(|| {
                noted.store(true, Ordering::Relaxed);
                x.cast()
            })
        });
        let x = Array::new(self.load::<E>("input")?, &self.shape)?;
        let w = Array::new(self.load::<E>("operand")?, &self.along)?;
        let value = job.call(stream, (&x, &w))?;
        if is_unknown.load(Ordering::Relaxed) {
            return Err(format!("unknown function `{}`", self.option).into());
        }
        let seed = Array::new(self.load::<Complex<E::Real>>("seed")?, value.shape())?;
        let [of_x, of_w] = job.vjp(|(x, w)| [x, w]).call(stream, ((&x, &w), &seed))?;
        let mut bytes: Vec<u8> = bytemuck::pod_collect_to_vec(&stream.download(&value)?);
        for gradient in [of_x, of_w] {
            bytes.extend(bytemuck::cast_slice(&stream.download(&gradient)?));
        }
        Ok(std::fs::write(self.folder.join("output"), bytes)?)
    }
}

/// It is `None` for a name or an option that is not known.
type Outcome<E> = Option<Expr<Complex<<E as Inexact>::Real>>>;

impl Named {
    fn boundary(&self) -> Option<Boundary> {
        match &*self.option {
            "zero" => Some(Boundary::Zero),
            "edge" => Some(Boundary::Edge),
            "reflect" => Some(Boundary::Reflect),
            "wrap" => Some(Boundary::Wrap),
            _ => None,
        }
    }

    fn mode(&self) -> Option<Mode> {
        match &*self.option {
            "full" => Some(Mode::Full),
            "same" => Some(Mode::Same),
            "valid" => Some(Mode::Valid),
            _ => None,
        }
    }
}

fn frames<K: SignalKind>(shape: &[usize]) -> StftBuilder<K> {
    Stft::builder(shape, &Window::Hann.periodic(32), 12)
}

/// The functions that read the same for real and complex arrays.
fn of_either<K: SignalKind>(
    case: &Named,
    x: Expr<K::Signal>,
    w: Expr<K::Signal>,
) -> Outcome<K::Signal> {
    let indices = || constant::<i32>(&[3, 0, -2, 3, 9, 1, 3], 7);
    let welch = || Welch::<K>::builder(&x.shape(), &Window::Hann.periodic(16));
    let same_kind = match &*case.name {
        "fft" => return Some((x * w).fft((-1, case.scaling))),
        "ifft" => return Some((x * w).ifft((0, case.scaling))),
        "fft_resized" => return Some((x * w).fft(([0, 1], [8, 5], case.scaling))),
        "stft" => return Some(frames::<K>(&x.shape()).apply(x * w)),
        "stft_zeros" => {
            let frames = frames::<K>(&x.shape()).centering(Centering::Zero);
            return Some(frames.fft_len(45).normalized().apply(x * w));
        }
        "welch" => return Some(welch().apply(x * w).cast()),
        "csd" => return Some(welch().apply_cross(x, w)),
        "arithmetic" => (x * w - x.conj()) / (w * w.conj() + 1.0) + x.powi(3),
        "slices" => x.slice(1, (1, -1)).step_by(1, 2).flip(0).permute([1, 0]) * w.at(0, 1),
        "shifts" => x.roll(1, 3).fftshift(0).reshape([-1, 2]).ifftshift(0) * w,
        "broadcast" => x.insert_axis(1).broadcast_to([4, 3, 6]) * w,
        "joins" => stack(0, &[concatenate(1, &[x, w, x]), concatenate(1, &[w, x * x, x])]),
        "pad" => (x * w).pad(.., 3, 2, case.boundary()?),
        "frames" => x.frames(-1, 8, 3) * w,
        "overlap_add" => (x * w).overlap_add(0, 3),
        "convolve" => x.convolve(-1, w, case.mode()?),
        "convolve_image" => x.convolve(-2.., w, case.mode()?),
        "sum" => (x * w).sum(0) * x.mean(..) + w.mean(-1).sum(..),
        "matrix" => (x.insert_axis(-1) * w).sum(1),
        "take" => x.take(0, indices(), case.boundary()?) * w,
        "scatter_add" => x.scatter_add(0, indices(), w * w, case.boundary()?),
        "resample" => Resampler::<K>::builder(1, 3, 2).apply(x * w),
        _ => return None,
    };
    Some(same_kind.cast())
}

fn of_reals<T>(case: &Named, x: Expr<T>, w: Expr<T>) -> Outcome<T>
where
    T: Precision + Float,
    Real<T>: SignalKind<Scalar = T, Signal = T>,
{
    let cosines = (-1, case.scaling);
    let real = match &*case.name {
        "rfft" => return Some((x * w).rfft((-1, case.scaling))),
        "rfft_image" => return Some((x * w).rfft((.., case.scaling))),
        "rfft_resized" => return Some((x * w).rfft(([0, 1], [4, 13], case.scaling))),
        "polar" => return Some(Expr::from_polar(x, w) + Expr::complex(w, x * x)),
        "filter" => (x.rfft(..) * w.rfft(..)).irfft(..),
        "dct1" => (x * w).dct(cosines, 1),
        "dct2" => (x * w).dct(cosines, 2),
        "idct3" => (x * w).idct(cosines, 3),
        "dst4" => (x * w).dst(cosines, 4),
        "idst2" => (x * w).idst(cosines, 2),
        "powers" => x.exp() + (x.abs() + 0.5).powf(w) + (w * w + 1.0).ln() * (x * x + 1.0).sqrt(),
        "logarithms" => (x * x + 0.5).log2() * (w * w + 0.5).log10() + x.hypot(w),
        "angles" => x.sin() * w.cos() + x.atan2(w) + x.tanh().tan() + w.atan(),
        "arcs" => (x.sin() * 0.9).asin() * (w.cos() * 0.9).acos() + x.sinh() * w.cosh(),
        "special" => x.erf() * w.i0() + x % (w * w + 1.0) + x.copysign(w) * w.floor(),
        "band_sums" => {
            (x * w).band_sums(-1, &[Band::new(0, [1.0, 2.0]), Band::new(1, [0.5, -1.0, 3.0])])
        }
        "repeat" => {
            repeat(case.option.parse().ok()?, (x, w), |(x, v)| {
                (x + v * 0.1, v - (x * w).sin() * 0.1)
            })
            .0
        }
        "repeat_nested" => repeat(5, x, |x| repeat(7, x * w.cos(), |y| (y.roll(0, 1) + w).tanh())),
        "second_order" => {
            let energy = Job::new(|x: Expr<T>, w: Expr<T>| {
                (x.tanh() * w).rfft(-1).norm_sqr().powi(2).mean(..)
            });
            energy.value_and_gradient(|(x, _)| x).apply((x, w)).1
        }
        "log_mel" => (Mel::builder(&frames(&x.shape()), 8000.0, 6).apply(x * w) + 1e-3).ln(),
        "whisper" => WhisperFeatures::apply(x * w, 80),
        "abs" => x.abs() * w,
        "maximum" => x.max(w) + x.min(w) * 3.0 + x.max(0.0) * 7.0,
        "clamp" => x.clamp(-1.0, 1.0) * w,
        "clamp_between" => {
            // Below two equal bounds PyTorch gives neither a gradient, though the result moves with them.
            let (least, greatest) = (w.at(0, 0), w.at(0, 1));
            x.clamp(least, least.eq(greatest).select(greatest + 1.0, greatest))
        }
        "select" => x.ge(w).select(x * w, x.gt(0.0).select(x * 3.0, -w)),
        "select_singular" => x.gt(0.0).select(x.sqrt(), w),
        "amax" => x.amax(0) * w.amin(..) + x.amin(0),
        "max_with_index" => x.max_with_index(0).0 * w.min_with_index(0).0,
        "power_at_zero" => x.abs().powf(w.abs() * 2.0),
        _ => return of_either::<Real<T>>(case, x, w),
    };
    Some(real.cast())
}

fn of_complex<T>(case: &Named, x: Expr<Complex<T>>, w: Expr<Complex<T>>) -> Outcome<Complex<T>>
where
    T: Precision + Float,
    Real<T>: SignalKind<Scalar = T, Signal = T>,
    Complex<T>: SignalKind<Scalar = T, Signal = Complex<T>>,
{
    let real = match &*case.name {
        "powers" => return Some(x.exp() + w.sqrt() * x.ln() + w.powf(1.5)),
        "repeat" => {
            let step = |u: Expr<Complex<T>>| {
                ((u * Expr::cis(u.norm_sqr() * 0.01)).fft(-1) * Expr::cis(w.re())).ifft(-1)
            };
            return Some(repeat(case.option.parse().ok()?, x, step));
        }
        "parts" => x.re() * w.im() + x.norm_sqr() * w.arg() + (x * w).abs(),
        "abs" => x.abs() * w.re(),
        "arg" => x.arg() * w.im(),
        "irfft_even" => x.irfft((-1, 12, case.scaling)) * w.re(),
        "irfft_odd" => x.irfft((-1, 13, case.scaling)) * w.re(),
        "irfft_image_even" => x.irfft((.., [5, 12], case.scaling)) * w.re(),
        "irfft_image_odd" => x.irfft((.., [5, 13], case.scaling)) * w.re(),
        "istft" => frames::<Real<T>>(&[100]).apply_inverse(x) * w.re(),
        _ => return of_either::<Complex<T>>(case, x, w),
    };
    Some(real.cast())
}
