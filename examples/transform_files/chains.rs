//! The cases that are recursive filters and other steps of a signal chain. The first number is the axis, and each arm
//! names the others. The operand is in `f64`, and has the coefficients or the options.

use super::{Case, Result};
use cuguard::Complex;
use cuguard::expr::{Element, Expr, View};
use cuguard::fft::Real;
use cuguard::job::{Job, constant};
use cuguard::signal::*;

type Signal<K> = Expr<<K as cuguard::fft::Kind>::Signal>;

impl Case<'_> {
    pub fn chain_job(&self, kind: &str, precision: &str) -> Result {
        match (kind, precision) {
            ("real", "f32") => self.chain::<Real<f32>>(),
            ("real", "f64") => self.chain::<Real<f64>>(),
            ("complex", "f32") => self.chain::<Complex<f32>>(),
            ("complex", "f64") => self.chain::<Complex<f64>>(),
            _ => Err(format!("unknown type `{kind} {precision}`").into()),
        }
    }

    fn run_job<T: Element, O: Element>(
        &self,
        work: impl FnOnce(Expr<T>) -> Expr<O> + Clone + Send + Sync + 'static,
    ) -> Result {
        let result = Job::new(work)
            .call(self.stream, View::new(&self.load::<T::Stored>("input")?, &self.shape)?)?;
        self.save(&self.stream.upload(&self.stream.download(&result)?)?)
    }

    fn chain<K: SignalKind>(&self) -> Result {
        let (values, axis) = (self.stream.download(&self.load::<f64>("operand")?)?, self.along[0]);
        let sections = |values: &[f64]| constant::<f64>(values, [values.len() / 6, 6]);
        let passband = || match (self.option, &values[..]) {
            ("lowpass", &[edge]) => Ok(Passband::Below(edge)),
            ("highpass", &[edge]) => Ok(Passband::Above(edge)),
            ("bandpass", &[low, high]) => Ok(Passband::Between(low, high)),
            ("bandstop", &[low, high]) => Ok(Passband::Outside(low, high)),
            _ => Err("unknown passband"),
        };
        match (self.operation, &self.along[1..]) {
            ("cumsum", []) => self.run_job(move |x: Signal<K>| x.cumsum(axis)),
            ("cumprod", []) => self.run_job(move |x: Signal<K>| x.cumprod(axis)),
            ("cummin", []) => self.run_job(move |x: Signal<K>| x.re().cummin(axis)),
            ("cummax", []) => self.run_job(move |x: Signal<K>| x.re().cummax(axis)),
            ("sosfilt", []) => self.run_job(move |x: Signal<K>| x.sosfilt(axis, sections(&values))),
            ("sosfiltfilt", []) => {
                self.run_job(move |x: Signal<K>| x.sosfiltfilt(axis, sections(&values)))
            }
            ("sosfilt_zi", []) => {
                self.run_job(move |_: Signal<K>| sections(&values).sosfilt_zi().cast::<K::Scalar>())
            }
            ("lfilter", &[taps]) => self.run_job(move |x: Signal<K>| {
                let [b, a] =
                    [&values[..taps], &values[taps..]].map(|it| constant::<f64>(it, it.len()));
                x.lfilter(axis, b, a)
            }),
            ("butter", &[order]) => {
                let values = butter(order, passband()?, 2.0)?;
                self.run_job(move |x: Signal<K>| x.sosfilt(axis, sections(values.as_flattened())))
            }
            ("iirnotch", []) => {
                let values = iirnotch(values[0], values[1], 2.0)?;
                self.run_job(move |x: Signal<K>| x.sosfilt(axis, sections(&values)))
            }
            ("firwin", &[len]) => {
                let taps = firwin(len, passband()?, 2.0, Window::Hamming)?;
                self.run_job(move |_: Signal<K>| constant::<f64>(&taps, len).cast::<K::Scalar>())
            }
            ("hilbert", []) => self.run_job(move |x: Signal<K>| x.re().hilbert(axis)),
            ("resample", &[len]) => self.run_job(move |x: Signal<K>| x.resample(axis, len)),
            ("czt", &[len]) => self.run_job(move |x: Signal<K>| {
                x.czt(
                    axis,
                    len,
                    Complex::new(values[0], values[1]),
                    Complex::new(values[2], values[3]),
                )
            }),
            ("zoom_fft", &[len]) => {
                self.run_job(move |x: Signal<K>| x.zoom_fft(axis, len, [values[0], values[1]], 2.0))
            }
            ("channelizer", &[bands, hop]) => self.run_job(move |x: Signal<K>| {
                Channelizer::<K>::builder(bands, &values).hop(hop).apply(x)
            }),
            (other, _) => Err(format!("unknown step `{other}`").into()),
        }
    }
}
