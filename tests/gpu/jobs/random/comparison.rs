//! Runs a program on the device, and compares it with the host.

use super::placement::{Placed, Placement};
use super::tracing::{ARGUMENTS, Inputs, Outputs, RESULTS, Scalar, indices_of, inputs_of, job_of};
use crate::jobs::poison_the_pool;
use crate::support::reference::programs::*;
use crate::support::*;
use cuguard::expr::{Array, InPlace};
use cuguard::fft::Fusion;
use cuguard::job::Job;
use cuguard::{Complex, Result, Stream};
use fastrand::Rng;

/// The real or the complex operands of a call.
#[derive(Debug)]
struct Side {
    inputs: [Input; ARGUMENTS],
    arguments: [Placement; ARGUMENTS - 1],
    outputs: [Placement; RESULTS],
    /// The place of each output among the program's results.
    results: Vec<usize>,
    /// The output that the first argument is.
    in_place: Option<usize>,
}

impl Side {
    fn new(rng: &mut Rng, program: &Program, expected: &[Expected], is_complex: bool) -> Self {
        let inputs = inputs_of(program, is_complex);
        let is_own = |&at: &usize| expected[at].tensor.is_complex == is_complex;
        let results = Vec::from_iter((0..program.results.len()).filter(is_own));
        let shape = |at: usize| results.get(at).map_or(&[0][..], |&it| &expected[it].tensor.shape);
        let alike = Vec::from_iter((0..RESULTS).filter(|&at| shape(at) == inputs[0].shape));
        Self {
            arguments: std::array::from_fn(|at| {
                Placement::random(rng, &inputs[at].shape, is_complex)
            }),
            outputs: std::array::from_fn(|at| Placement::random(rng, shape(at), is_complex)),
            in_place: rng.choice(alike).filter(|_| rng.u8(..4) > 0),
            inputs,
            results,
        }
    }

    /// The arguments, and the outputs.
    fn upload<T: Scalar>(&self, stream: &Stream) -> Result<[Vec<Placed<T>>; 2]> {
        let values = self.inputs.each_ref().map(Tensor::of);
        let arguments = self.arguments.iter().zip(&values);
        let arguments = arguments.map(|(it, values)| Placed::new(stream, it, Some(values)));
        let outputs = self.outputs.iter().enumerate().map(|(at, it)| {
            Placed::new(stream, it, (self.in_place == Some(at)).then_some(&values[0]))
        });
        Ok([arguments.collect::<Result<_>>()?, outputs.collect::<Result<_>>()?])
    }

    fn scalar<T: Scalar>(&self) -> Complex<T> {
        let value = Tensor::of(&self.inputs[ARGUMENTS - 1]).values[0];
        Complex::new(T::round(value.re), T::round(value.im))
    }

    fn check<T: Scalar>(
        &self,
        stream: &Stream,
        [arguments, outputs]: &[Vec<Placed<T>>; 2],
        expected: &[Expected],
    ) -> Outcome {
        for (argument, input) in arguments.iter().zip(&self.inputs) {
            assert!(
                argument.download(stream)? == Tensor::of(input).values,
                "{input:?} has changed"
            );
        }
        for (at, output) in outputs.iter().enumerate() {
            let values = output.download(stream)?;
            let Some(&result) = self.results.get(at) else { continue };
            let Expected { tensor, tolerance } = &expected[result];
            for (place, (actual, wanted)) in values.iter().zip(&tensor.values).enumerate() {
                assert!(
                    (actual - wanted).norm() <= *tolerance,
                    "element {place} of result {result}, a {:?}, is {actual} and not {wanted} within {tolerance:.1e}",
                    tensor.shape
                );
            }
        }
        Ok(())
    }
}

/// Near a tie, rounding may choose another place, so a place is judged by the value there.
fn check_places(places: &[i64], reducer: Reducer, axes: &[usize], of: &Expected) {
    let sign = if reducer == Reducer::Min { -1.0 } else { 1.0 };
    for (&place, group) in places.iter().zip(of.tensor.groups(axes).0) {
        let best = group.iter().map(|it| sign * it.re).fold(f64::MIN, f64::max);
        let found = group.get(place as usize).map(|it| sign * it.re);
        assert!(
            found.is_some_and(|it| best - it <= 2.0 * of.tolerance),
            "the place {place} has {found:?}, and not {best}"
        );
    }
}

fn run<T: Scalar>(
    stream: &Stream,
    job: &Job<Inputs<T>, Outputs<T>>,
    program: &Program,
    sides: &[Side; 2],
    expected: &[Expected],
) -> Outcome {
    let (values, shape) = indices_of(program);
    let indices = Array::upload(stream, values, shape)?;
    let extreme = program.extreme.as_ref().zip(expected.last());
    let shape = extreme.map_or(vec![0], |((.., axes), of)| of.tensor.groups(axes).1);
    let mut places = Array::upload(stream, &vec![-1i64; shape.iter().product()], &shape)?;

    let (mut reals, mut complexes) = (sides[0].upload::<T>(stream)?, sides[1].upload::<T>(stream)?);
    let ([x, real_outputs], [z, complex_outputs]) = (&mut reals, &mut complexes);
    let ([a, b, c], [d, e, f]) = (&mut real_outputs[..], &mut complex_outputs[..]) else {
        unreachable!()
    };
    let outputs = (
        [a.view_mut::<T>()?, b.view_mut()?, c.view_mut()?],
        [d.view_mut::<Complex<T>>()?, e.view_mut()?, f.view_mut()?],
        &mut places,
    );
    macro_rules! run_with {
        ($real:expr, $complex:expr) => {{
            let x = ($real, [x[1].view::<T>()?, x[2].view()?], sides[0].scalar::<T>().re);
            let z = ($complex, [z[1].view::<Complex<T>>()?, z[2].view()?], sides[1].scalar::<T>());
            job.run(stream, (x, z, &indices, program.seed), outputs)?
        }};
    }
    poison_the_pool(stream)?;
    match [sides[0].in_place, sides[1].in_place.map(|at| RESULTS + at)].map(|it| it.map(InPlace)) {
        [None, None] => run_with!(x[0].view::<T>()?, z[0].view::<Complex<T>>()?),
        [Some(real), None] => run_with!(real, z[0].view::<Complex<T>>()?),
        [None, Some(complex)] => run_with!(x[0].view::<T>()?, complex),
        [Some(real), Some(complex)] => run_with!(real, complex),
    }
    sides[0].check(stream, &reals, expected)?;
    sides[1].check(stream, &complexes, expected)?;
    if let Some(((_, reducer, axes), of)) = extreme {
        check_places(&stream.download(&places)?, *reducer, axes, of);
    }
    Ok(())
}

/// A failure prints the program.
pub fn compare<T: Scalar>(stream: &Stream, program: &Program) -> Outcome {
    let (expected, rng) = (program.expected(), &mut Rng::with_seed(program.seed));
    let sides = [false, true].map(|is_complex| Side::new(rng, program, &expected, is_complex));
    for fusion in [Fusion::default(), Fusion::Off] {
        let report = scopeguard::guard((), |()| {
            println!("{program}\nfailed under {fusion:?} with\n{:?}\n{:?}", sides[0], sides[1])
        });
        run(stream, &job_of::<T>(program).fusion(fusion), program, &sides, &expected)?;
        simulator().inspect(|it| assert_eq!(it.take_violations(), [""; 0]));
        scopeguard::ScopeGuard::into_inner(report);
    }
    Ok(())
}
