//! Transforms, filters, convolves, maps and reduces raw files, for `numpy_agreement.py` and `autograd.py` in
//! `scripts/checks`.
//!
//! `transform_files FOLDER` reads one case from each line of its standard input:
//!
//! ```text
//! forward real f32 4,131 1 ortho          operation, kind, precision, signal shape, axes, scaling
//! convolve complex f64 4,500 31 same      ... or for a convolution, the kernel's shape and the mode
//! map real f32 4,131 0 angles             ... or the axes that the operand lacks, and the closure
//! signal-stft real f32 2,900 16,64 zeros  ... or for a signal job, what `signals.rs` says
//! chain-sosfilt real f32 2,900 1 -        ... or for a step of a chain, what `chains.rs` says
//! gradient real f64 3,12 12 rfft+ortho    ... or for a gradient, the operand's shape and the function
//! ```
//!
//! It reads `FOLDER/input`, and `FOLDER/operand` for a response, a kernel or a second argument. It writes
//! `FOLDER/output`, and answers with one line: `ok`, or what went wrong.

mod chains;
#[path = "../common/mod.rs"]
mod common;
mod expressions;
mod gradients;
mod signals;

use common::Result;
use cuguard::bytemuck::{self, Pod};
use cuguard::fft::{
    self, Convolution, Direction, FftPlan, FftPlanBuilder, Filter, Kind, Mode, Precision, Real,
    Scaling,
};
use cuguard::{Complex, DeviceBuffer, Stream};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

fn main() -> ExitCode {
    common::exit_code(run())
}

fn run() -> Result {
    let folder =
        PathBuf::from(std::env::args_os().nth(1).ok_or("usage: transform_files FOLDER < CASES")?);
    let stream = common::open_context()?.new_stream()?;
    for line in std::io::stdin().lines() {
        match run_line(&stream, &folder, &line?) {
            Ok(()) => println!("ok"),
            Err(error) => println!("{}", error.to_string().replace('\n', " ")),
        }
    }
    Ok(())
}

fn run_line(stream: &Stream, folder: &Path, line: &str) -> Result {
    let words: Vec<_> = line.split_whitespace().collect();
    let [operation, kind, precision, shape, along, option] = words[..] else {
        return Err("a case has six words".into());
    };
    let numbers =
        |list: &str| list.split(',').map(str::parse).collect::<std::result::Result<_, _>>();
    let case =
        Case { stream, folder, operation, shape: numbers(shape)?, along: numbers(along)?, option };
    if let Some(operation) = operation.strip_prefix("signal-") {
        return Case { operation, ..case }.signal_job(kind, precision);
    }
    if let Some(operation) = operation.strip_prefix("chain-") {
        return Case { operation, ..case }.chain_job(kind, precision);
    }
    if operation == "gradient" {
        return case.gradient(kind, precision);
    }
    match (kind, precision) {
        ("real", "f32") if case.is_expression() => case.real_expression::<f32>(),
        ("real", "f64") if case.is_expression() => case.real_expression::<f64>(),
        ("complex", "f32") if case.is_expression() => case.complex_expression::<f32>(),
        ("complex", "f64") if case.is_expression() => case.complex_expression::<f64>(),
        ("real", "f32") => case.real::<f32>(),
        ("real", "f64") => case.real::<f64>(),
        ("complex", "f32") => case.complex::<f32>(),
        ("complex", "f64") => case.complex::<f64>(),
        _ => Err(format!("unknown type `{kind} {precision}`").into()),
    }
}

struct Case<'a> {
    stream: &'a Stream,
    folder: &'a Path,
    operation: &'a str,
    shape: Vec<usize>,
    /// The axes, or the kernel's shape.
    along: Vec<usize>,
    /// The scaling, or the mode.
    option: &'a str,
}

impl Case<'_> {
    fn real<T: Precision>(&self) -> Result {
        let (stream, context) = (self.stream, self.stream.context());
        let builder = |direction| self.builder::<Real<T>>(direction);
        match self.operation {
            "inverse" => {
                let plan = builder(Direction::Inverse)?.build(context)?;
                self.map(plan.signal_len(), |input, output| plan.inverse(stream, input, output))
            }
            "inverse_preserving" => {
                let plan = builder(Direction::Inverse)?.build(context)?;
                self.map(plan.signal_len(), |input, output| {
                    plan.inverse_preserving(stream, &*input, output)
                })
            }
            "forward_in_place" => {
                let plan = builder(Direction::Forward)?.in_place().build(context)?;
                self.map(plan.spectrum_len(), |input, output| {
                    plan.pad_signal(stream, &*input, &mut *output)?;
                    plan.forward_in_place(stream, output)
                })
            }
            "inverse_in_place" => {
                let plan = builder(Direction::Inverse)?.in_place().build(context)?;
                self.map(self.shape.iter().product(), |input, output| {
                    plan.inverse_in_place(stream, &mut *input)?;
                    plan.unpad_signal(stream, &*input, output)
                })
            }
            _ => self.either::<Real<T>>(),
        }
    }

    fn complex<T: Precision>(&self) -> Result {
        let (stream, len) = (self.stream, self.shape.iter().product());
        let plan = |direction| -> Result<FftPlan<Complex<T>>> {
            Ok(self.builder(direction)?.build(stream.context())?)
        };
        match self.operation {
            "inverse" => {
                let plan = plan(Direction::Inverse)?;
                self.map(len, |input, output| plan.inverse(stream, &*input, output))
            }
            "forward_in_place" => {
                let plan = plan(Direction::Forward)?;
                self.update(|data| plan.forward_in_place(stream, data))
            }
            "inverse_in_place" => {
                let plan = plan(Direction::Inverse)?;
                self.update(|data| plan.inverse_in_place(stream, data))
            }
            _ => self.either::<Complex<T>>(),
        }
    }

    /// The operations that read the same for real and complex signals.
    fn either<K: Kind>(&self) -> Result {
        let Self { stream, shape, along, .. } = self;
        let (context, len) = (stream.context(), shape.iter().product());
        match self.operation {
            "forward" => {
                let plan = self.builder::<K>(Direction::Forward)?.build(context)?;
                self.map(plan.spectrum_len(), |input, output| plan.forward(stream, &*input, output))
            }
            "fftshift" => self.map::<K::Signal, _>(len, |input, output| {
                fft::fftshift(stream, shape, along, &*input, output)
            }),
            "ifftshift" => self.map::<K::Signal, _>(len, |input, output| {
                fft::ifftshift(stream, shape, along, &*input, output)
            }),
            "filter" | "filter_in_place" => {
                let mut filter = Filter::<K>::builder(shape).axes(along).build(context)?;
                filter.set_response(stream, &self.load("operand")?)?;
                match self.operation {
                    "filter" => {
                        self.map(len, |input, output| filter.apply(stream, &*input, output))
                    }
                    _ => self.update(|data| filter.apply_in_place(stream, data)),
                }
            }
            "convolve" | "correlate" => {
                let builder = Convolution::<K>::builder(shape, along).mode(match self.option {
                    "full" => Mode::Full,
                    "same" => Mode::Same,
                    "valid" => Mode::Valid,
                    other => return Err(format!("unknown mode `{other}`").into()),
                });
                let builder =
                    if self.operation == "correlate" { builder.correlate() } else { builder };
                let mut convolution = builder.build(context)?;
                convolution.set_kernel(stream, &self.load("operand")?)?;
                self.map(convolution.output_len(), |input, output| {
                    convolution.apply(stream, &*input, output)
                })
            }
            other => Err(format!("unknown operation `{other}`").into()),
        }
    }

    fn scaling(&self) -> Result<Scaling> {
        Ok(match self.option {
            "backward" => Scaling::Backward,
            "forward" => Scaling::Forward,
            "ortho" => Scaling::Ortho,
            "none" => Scaling::None,
            other => return Err(format!("unknown scaling `{other}`").into()),
        })
    }

    fn builder<K: Kind>(&self, direction: Direction) -> Result<FftPlanBuilder<K>> {
        Ok(FftPlan::builder(&self.shape).axes(&self.along).scaling(self.scaling()?).only(direction))
    }

    /// Runs `work` from the input file to an output of `len` elements.
    fn map<I: Pod, O: Pod>(
        &self,
        len: usize,
        work: impl FnOnce(&mut DeviceBuffer<I>, &mut DeviceBuffer<O>) -> cuguard::Result<()>,
    ) -> Result {
        let mut output = self.stream.zeros(len)?;
        work(&mut self.load("input")?, &mut output)?;
        self.save(&output)
    }

    fn update<T: Pod>(
        &self,
        work: impl FnOnce(&mut DeviceBuffer<T>) -> cuguard::Result<()>,
    ) -> Result {
        let mut data = self.load("input")?;
        work(&mut data)?;
        self.save(&data)
    }

    fn load<T: Pod>(&self, name: &str) -> Result<DeviceBuffer<T>> {
        let bytes = std::fs::read(self.folder.join(name))
            .map_err(|error| format!("cannot read `{name}`: {error}"))?;
        Ok(self.stream.upload(&bytemuck::pod_collect_to_vec(&bytes))?)
    }

    fn save<T: Pod>(&self, data: &DeviceBuffer<T>) -> Result {
        Ok(std::fs::write(
            self.folder.join("output"),
            bytemuck::cast_slice(&self.stream.download(data)?),
        )?)
    }
}
