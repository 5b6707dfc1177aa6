//! The transform from points to frequencies that lie anywhere.
//!
//! Both sets are moved to be centred on 0, which turns the phases before and after. The strengths are spread onto a grid
//! that is just fine enough for the frequencies, and a transform of type 2 takes that grid to them.

use super::checks::{check_count, check_strengths, check_tolerance, points_of};
use super::design::{Demand, least_tolerance};
use super::modes::correction;
use super::transform::Nufft;
use crate::driver::Stream;
use crate::error::{Result, ensure, error};
use crate::expr::{Arguments, Array, Expr, Float, View};
use crate::graph::Kaiser;
use crate::job::{GridPoints, Job, constant, made};
use crate::shape::Format;
use num_complex::Complex;
use std::f64::consts::{PI, TAU};
use std::fmt;

/// The roundings of a phase, each of which is as large as the product of a coordinate and a frequency allows.
const PHASE_ROUNDINGS: f64 = 4.0;

/// The sorted points and the factors, of the sources and of the targets.
type Tables<F> = [(u32, Complex<F>); 2];

/// The non-uniform transform of type 3: the sum of `strengths[j] * exp(i s[k]·x[j])` for each frequency `s[k]`.
///
/// Its grid grows with the extent of the points times that of the frequencies. So unlike a [`Nufft`], it is planned for
/// the values of its coordinates, and is no operation of a job.
///
/// ```
/// # use cuguard::{*, expr::*, nufft::*}; cuguard_doctest::start!(context, stream);
/// let (times, frequencies) = (Array::upload(&stream, &[0.0f64, 2.5], &[2])?, Array::upload(&stream, &[0.3], &[1])?);
/// let transform = Type3::new(&stream, times.view(), frequencies.view(), 1e-9)?;
/// let sums = transform.call(&stream, &stream.upload(&[Complex::new(1.0, 0.0); 2])?)?;
/// assert!((stream.download(&sums)?[0] - Complex::cis(0.75f64) - 1.0f64).norm() < 1e-8);
/// # Ok::<(), Error>(())
/// ```
pub struct Type3<F: Float> {
    tables: [(Array<u32>, Array<Complex<F>>); 2],
    job: Job<(Tables<F>, Complex<F>), Complex<F>>,
}

/// Where some points lie along each axis.
#[derive(Clone)]
struct Extent {
    count: usize,
    centres: Vec<f64>,
    radii: Vec<f64>,
}

impl Extent {
    fn of<F: Float>(stream: &Stream, coordinates: View<F>, name: &str) -> Result<Self> {
        let [rank, count] = points_of(coordinates.shape())?;
        check_count(count)?;
        let [mut least, mut most] = [vec![0.0; rank], vec![0.0; rank]];
        if count > 0 {
            let bounds = Job::new(|x: Expr<F>| [x.amin(-1), x.amax(-1)].map(Expr::cast::<f64>))
                .call(stream, coordinates)?;
            [least, most] = [stream.download(&bounds[0])?, stream.download(&bounds[1])?];
        }
        ensure!(
            least.iter().chain(&most).all(|it| it.is_finite()),
            "the {name} lie from {least:?} to {most:?}; make them finite"
        );
        let halves = |sign: f64| {
            most.iter().zip(&least).map(|(most, least)| most / 2.0 + sign * least / 2.0).collect()
        };
        Ok(Self { count, centres: halves(1.0), radii: halves(-1.0) })
    }

    /// The coordinates, with a row for each axis, and the same from the centre.
    fn centred<F: Float>(&self, coordinates: Expr<F>) -> [Expr<f64>; 2] {
        let rows = coordinates.cast::<f64>().reshape([self.centres.len(), self.count]);
        [rows, rows - column(&self.centres)]
    }
}

fn column(values: &[f64]) -> Expr<f64> {
    constant(values, [values.len(), 1])
}

/// The length of a cell along each axis. Frequencies that are all alike would allow any.
fn spacings([sources, targets]: &[Extent; 2], window: Kaiser) -> Vec<f64> {
    let spacing = |(x, s): (&f64, &f64)| (TAU * window.band() / s).min(x.max(1.0));
    sources.radii.iter().zip(&targets.radii).map(spacing).collect()
}

/// The two steps, which have the precision `C`.
#[derive(Clone)]
struct Steps<C> {
    spreading: GridPoints,
    inner: Nufft<C>,
}

impl<C: Float> Steps<C> {
    fn new(
        extents @ [sources, targets]: &[Extent; 2],
        tolerance: f64,
        given: Format,
    ) -> Option<Self> {
        let reaches = |it: &Extent| {
            Vec::from_iter(
                it.centres.iter().zip(&it.radii).map(|(centre, radius)| centre.abs() + radius),
            )
        };
        let phase: f64 = reaches(sources).iter().zip(reaches(targets)).map(|(x, s)| x * s).sum();
        let half = (tolerance
            - PHASE_ROUNDINGS * (phase * Format::F64.rounding() + given.rounding()))
            / 2.0;
        let lens = |window: Kaiser| {
            let len = |(radius, spacing): (&f64, f64)| {
                2 * ((radius / spacing).min(2e9) as usize + window.width / 2 + 2)
            };
            sources.radii.iter().zip(spacings(extents, window)).map(len).collect()
        };
        let (format, count) = (C::TYPE.format(), sources.count);
        [8, 12].into_iter().filter(|_| half > 0.0).find_map(|oversampling| {
            let grid = Demand {
                tolerance: half,
                format,
                count,
                oversamplings: &[oversampling],
                lens: &lens,
            }
            .cheapest()?;
            let gain = grid.stencil.window.gain().powi(grid.lens.len() as i32);
            let inner = Nufft::unless_refused(&grid.lens, half / gain)
                .filter(|_| grid.stencil.format == format)?;
            Some(Self { spreading: GridPoints { grid: grid.into(), count }, inner })
        })
    }

    fn tables<F: Float>(
        &self,
        extents: &[Extent; 2],
        coordinates: [Expr<F>; 2],
    ) -> [(Expr<u32>, Expr<Complex<F>>); 2] {
        let ([_, x], [s, centred]) =
            (extents[0].centred(coordinates[0]), extents[1].centred(coordinates[1]));
        let (grid, turned) =
            (&self.spreading.grid, |phase: Expr<f64>| Expr::<Complex<f64>>::cis(phase.sum(0)));
        let spacings = spacings(extents, grid.stencil.window);
        let of_a_cell = Vec::from_iter(grid.lens.iter().map(|&len| TAU / len as f64));
        let angles = centred * column(&spacings);
        let corrections = correction(grid.stencil.window, angles / TAU);
        let after = (0..spacings.len())
            .fold(turned(s * column(&extents[0].centres)), |it, axis| it * corrections.at(0, axis));
        [
            (
                made(|| self.spreading.sort(x / column(&spacings) * column(&of_a_cell) + PI)),
                turned(x * column(&extents[1].centres)).cast(),
            ),
            (self.inner.sort(-angles), after.cast()),
        ]
    }

    fn planned<F: Float>(
        self,
        stream: &Stream,
        extents: [Extent; 2],
        coordinates: [View<F>; 2],
    ) -> Result<Type3<F>> {
        let own = self.clone();
        let tables = Job::new(move |coordinates: [Expr<F>; 2]| own.tables(&extents, coordinates))
            .call(stream, coordinates)?;
        let job = Job::new(
            move |tables: [(Expr<u32>, Expr<Complex<F>>); 2], strengths: Expr<Complex<F>>| {
                let [(sources, before), (targets, after)] =
                    tables.map(|(points, factors)| (points, factors.cast::<Complex<C>>()));
                made(|| {
                    check_strengths(&strengths.shape(), self.spreading.count)?;
                    let grids =
                        self.spreading.spread(sources, strengths.cast::<Complex<C>>() * before)?;
                    Ok((self.inner.type2(targets, grids) * after).cast::<Complex<F>>())
                })
            },
        );
        Ok(Type3 { tables, job })
    }
}

impl<F: Float> Type3<F> {
    /// Plans for the points `sources` and the frequencies `targets`, each of which has a row for each of 1 to 3 axes, or
    /// for one axis is a plain list. It waits for the stream, to learn their extents. The `tolerance` is as for a [`Nufft`].
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the shapes do not fit, if a coordinate is not finite, if the extents
    /// need a grid of 2^31 cells or more, or if `F` cannot keep the tolerance. Otherwise it fails as [`Job::call`] does.
    #[track_caller]
    pub fn new(
        stream: &Stream,
        sources: View<F>,
        targets: View<F>,
        tolerance: f64,
    ) -> Result<Self> {
        check_tolerance(tolerance)?;
        let extents = [
            Extent::of(stream, sources.clone(), "sources")?,
            Extent::of(stream, targets.clone(), "targets")?,
        ];
        let ([x, s], format) = (extents.each_ref().map(|it| it.radii.clone()), F::TYPE.format());
        ensure!(
            x.len() == s.len(),
            "the sources have {} axes and the targets {}; give both as many",
            x.len(),
            s.len()
        );
        if let Some(steps) =
            Steps::<f32>::new(&extents, tolerance, format).filter(|_| format != Format::F64)
        {
            return steps.planned(stream, extents, [sources, targets]);
        }
        let steps = |tolerance| Steps::<f64>::new(&extents, tolerance, format);
        let refusal = || match least_tolerance(tolerance, |it| steps(it).is_some()) {
            Some(least) => error!(
                InvalidArgument,
                "the tolerance is {tolerance:e}, and {} allows {least:e} for these points",
                format.name()
            ),
            None => error!(
                InvalidArgument,
                "sources within {x:?} and targets within {s:?} of their centres need a grid of 2^31 cells or more, or lie too far \
                 from 0; split them, or move them"
            ),
        };
        steps(tolerance).ok_or_else(refusal)?.planned(stream, extents, [sources, targets])
    }

    /// Enqueues the transform. The last axis of `strengths` has a value for each source, and any others are a batch.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if that axis has another length, and otherwise as [`Job::call`] does.
    #[track_caller]
    pub fn call(
        &self,
        stream: &Stream,
        strengths: impl Arguments<Complex<F>>,
    ) -> Result<Array<Complex<F>>> {
        self.job.call(
            stream,
            (self.tables.each_ref().map(|(points, factors)| (points, factors)), strengths),
        )
    }
}

impl<F: Float> fmt::Debug for Type3<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [sources, targets] = self.tables.each_ref().map(|(_, factors)| factors.len());
        write!(f, "Type3({sources} sources, {targets} targets)")
    }
}
